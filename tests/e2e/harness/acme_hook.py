"""A program for `acme.dns_hook`."""


class DnsHook:
    """A shell script that keeps each record as a file. It runs `commands` first, in `folder`.

    An `add` waits while the file `hold` exists there.
    """

    def __init__(self, folder, commands=""):
        self.folder = folder
        self.path = folder / "dns hook"  # With a space, which a shell would split at.
        self.hold = folder / "hold"
        self._calls = folder / "calls"
        folder.chmod(0o777)
        self._calls.touch()
        self._calls.chmod(0o666)
        self.path.write_text(f"""#!/bin/sh
cd {folder} || exit 1
echo "$@" >> calls
{commands}
while [ "$1" = add ] && [ -e hold ]; do sleep 0.05; done
if [ "$1" = add ]; then : > "./$2=$3"; else rm -f "./$2=$3"; fi
""")
        self.path.chmod(0o755)

    def calls(self):
        """The arguments of each run."""
        return [tuple(line.split(" ")) for line in self._calls.read_text().splitlines()]

    def values(self, record="*"):
        return [path.name.split("=")[1] for path in self.folder.glob(f"{record}=*")]
