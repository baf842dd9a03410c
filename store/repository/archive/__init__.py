"""What an auditor does: verify, prove, export, restore and erase."""
