import json
from pathlib import Path

import pytest
from includes import layer_mistakes
from tidy import Tidy


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)
    return Path(name)


@pytest.mark.parametrize("name, include, objection", [
    ("src/os/a.cpp", '"base/b.h"', None),
    ("src/os/a.cpp", '"os/b.h"', None),
    ("src/os/a.cpp", "<liburing.h>", None),
    ("src/os/a.h", "<sys/socket.h>", None),
    ("src/os/a.h", "<string_view>", None),
    ("src/base/a.cpp", '"os/b.h"', "not in a row above"),
    ("src/base/a.cpp", "<os/b.h>", "not in a row above"),
    ("src/os/a.cpp", '"http/b.h"', "not in a row above"),
    ("src/base/a.cpp", '"base/../os/b.h"', "must be named from src/"),
    ("src/os/a.h", "<liburing.h>", "third-party"),
    ("src/os/a.h", "<openssl/ssl.h>", "third-party"),
    ("src/os/a.h", "<nlohmann/json.hpp>", "third-party"),
    ("src/os/a.h", "<nlohmann/json_fwd.hpp>", None),
    ("src/new/a.h", "<string>", "in no row"),
    ("src/handlers/files/a.cpp", '"os/b.h"', None),
    ("src/handlers/files/deeper/a.cpp", '"handlers/files/b.h"', None),
    ("src/handlers/files/a.cpp", '"handlers/jobs/b.h"', "not in a row above"),
    ("src/handlers/files/a.cpp", '"handlers/b.h"', "not in a row above"),
    ("src/handlers/a.cpp", '"handlers/files/b.h"', None),
])
def test_layer_order(tmp_path, name, include, objection):
    rows = '"base"\n "os http"\n "handlers/files handlers/jobs"\n "handlers"'
    write(tmp_path, "src/CMakeLists.txt", f"set(layer_rows\n {rows})\n")
    mistakes = list(layer_mistakes(tmp_path, [write(tmp_path, name, f"#include {include}\n")]))
    assert [objection in mistake for mistake in mistakes] == ([True] if objection else [])


def test_a_tidy_result_follows_content_and_not_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("subprocess.check_output", lambda *_, **__: "version 14")

    def fingerprint(checkout, header="int a;", config="", flag="-O2"):
        root = tmp_path / checkout
        write(root, ".clang-tidy", config)
        write(root, "src/base/inner.h", header)
        write(root, "src/base/outer.h", '#include "base/inner.h"')
        unit = write(root, "src/os/a.cpp", '#include "base/outer.h"')
        entry = {"file": str(root / unit), "command": f"c++ {flag} -I{root} -o os.dir/a.o -c {root / unit}"}
        write(root, "compile_commands.json", json.dumps([entry]))
        return Tidy(root, root).fingerprint(unit)

    assert fingerprint("one") == fingerprint("two")
    changed = [{}, {"header": "int b;"}, {"config": "Checks: '*'"}, {"flag": "-DX"}]
    assert len({fingerprint("one", **change) for change in changed}) == len(changed)


@pytest.mark.parametrize("first, second, complaint", [
    ("static int one;", "static int two;", None),
    ("static int same;", "static int same;", None),
    ("typedef int Old;", "", "modernize-use-using"),
    ("", "typedef int Old;", "modernize-use-using"),
    ("static int same; typedef int Old;", "static int same;", "modernize-use-using"),
    ("namespace a {} namespace b = a;", "", "misc-unused-alias-decls"),
    ("int broken(", "", "clang-diagnostic-error"),
])
def test_joined_files_are_judged_as_if_alone(tmp_path, monkeypatch, capsys, first, second, complaint):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    write(tmp_path, ".clang-tidy", (Path(__file__).parents[2] / ".clang-tidy").read_text())
    units = [write(tmp_path, "src/os/a.cpp", first), write(tmp_path, "src/os/b.cpp", second)]
    entries = [{"file": str(tmp_path / unit), "command": f"c++ -o os.dir/{unit}.o -c {unit}"}
               for unit in units]
    write(tmp_path, "compile_commands.json", json.dumps(entries))
    for _ in ("cold", "with its record of what passed"):
        assert Tidy(tmp_path, tmp_path).check_all(units) == (complaint is None)
        said = capsys.readouterr().out
        assert complaint in said if complaint else said == ""
