"""Measures proxyd beside other proxies, on loopback. Run it with `./dev bench`."""
