from ._adding import add_file as add_file
from ._adding import add_files as add_files
from ._adding import add_import as add_import
from ._adding import head_of as head_of
from ._adding import with_secret_names as with_secret_names
from ._pulling import pull as pull
