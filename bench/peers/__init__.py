"""Each module here defines PEERS: the ways of running one proxy."""
