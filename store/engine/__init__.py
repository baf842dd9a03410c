"""The run loop, behind the Driver and Repairer protocols."""
