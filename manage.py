#!/usr/bin/env python
from wunderland_site.cli import main

if __name__ == "__main__":
    main()
