#!/bin/sh
# A host needs nothing at launch: its image starts the firewall and the blank container by itself.
exit 0
