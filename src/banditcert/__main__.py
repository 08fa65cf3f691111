import sys

from banditcert.cli import main

sys.exit(main())
