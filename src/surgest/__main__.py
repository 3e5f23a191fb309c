import sys

from surgest.cli.main import main

sys.exit(main())
