"""Catches the reports of sanitized programs in files, wherever their standard error leads."""
import os

_SANITIZERS = os.environ.get("PROXYD_SANITIZE", "")
_VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")

# A sanitizer brings its own allocator and multiplies memory use, so figures for either mean nothing.
SANITIZED = bool(_SANITIZERS)


def sanitizer_environment():
    """The sanitizers' variables, for a test that starts a program with a minimal environment."""
    return {name: os.environ[name] for name in _VARIABLES if name in os.environ}


class Reports:
    """Collects the sanitizer reports of every process that is started from here on, as any user."""

    def __init__(self, folder):
        self._folder = folder
        folder.chmod(0o1777)
        for name in _VARIABLES:
            os.environ[name] = f"{os.environ.get(name, '')}:log_path={folder}/report"

    def take(self):
        reports = []
        for path in self._folder.iterdir():
            reports.append(f"{path.name}:\n{path.read_text(errors='replace')}")
            path.unlink()
        return reports

    def check(self):
        reports = self.take()
        assert not reports, "a sanitizer reported:\n" + "\n".join(reports)
