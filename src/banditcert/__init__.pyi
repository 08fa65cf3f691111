from . import policies as policies
from .errors import InputError as InputError
