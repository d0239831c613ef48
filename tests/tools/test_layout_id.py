"""cmake/LayoutId.cmake tells apart any two trees that could lay out shared memory differently."""
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "cmake/LayoutId.cmake"
TREE = {
    "cache/table.cpp": '#include "cache/entry.h"\nauto& table = segment.view<Table, kRegion>();\n',
    "cache/entry.h": '#include "os/address.h"\n',
    "cache/repair.cpp": "",
    "os/address.h": '#include "base/units.h"\n',
    "os/address.cpp": "",
    "base/units.h": "",
    "base/text.h": "",
    "proxy/exchange.cpp": '#include "cache/entry.h"\nstd::basic_string_view<char> text;\n',
}


def generate(folder, toolchain="GNU 12"):
    output = folder / "layout_id.cpp"
    subprocess.run(["cmake", f"-DSOURCES={folder}/src", f"-DOUTPUT={output}", f"-DTOOLCHAIN={toolchain}",
                    "-P", SCRIPT], check=True)
    return output.read_text(), output.stat().st_mtime_ns


@pytest.fixture
def tree(tmp_path):
    for name, text in TREE.items():
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", TREE)
def test_only_an_edit_that_could_reach_shared_memory_changes_the_output(tree, name):
    before = generate(tree)
    (tree / "src" / name).write_text(TREE[name] + "int added;\n")
    if name in ("base/text.h", "proxy/exchange.cpp"):
        assert generate(tree) == before
    else:
        assert generate(tree)[0] != before[0]


def test_another_compiler_is_another_layout(tree):
    assert generate(tree)[0] != generate(tree, "GNU 13")[0]
