"""What `cmake --install` and the Debian package hold. Nothing here is installed on the machine."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PROXYD_BUILD", ROOT / "build/test"))
FLAG = re.compile(r"(?<![\w-])--?[a-zA-Z][a-z-]*")
each_program = pytest.mark.parametrize("program", ["proxyd", "proxyctl"])


def output(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def help_of(program, *command):
    """The flags and the commands that --help lists."""
    text = output(BUILD / "bin" / program, *command, "--help")
    flags = {flag for names in re.findall(r"^  (-\S+)", text, re.MULTILINE) for flag in names.split(",")}
    assert "--help" in flags
    return flags, set(re.findall(r"^  (\w+)", text.partition("Commands:")[2], re.MULTILINE))


def commands_of(program, *parent):
    """Each as its words, such as ("jobs", "list")."""
    for command in help_of(program, *parent)[1]:
        yield (*parent, command)
        yield from commands_of(program, *parent, command)


def all_words_of(program):
    commands = list(commands_of(program))
    flags = help_of(program)[0].union(*(help_of(program, *command)[0] for command in commands))
    return flags, {command[-1] for command in commands}


def render(page):
    result = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True, check=True,
                            env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    # As after `sudo cmake --install`, it cannot be written.
    (BUILD / "install_manifest.txt").unlink(missing_ok=True)
    (BUILD / "install_manifest.txt").symlink_to("missing/folder")
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("not Debian")
    return output(ROOT / "packaging/deb/build", BUILD, tmp_path_factory.mktemp("package")).strip()


@each_program
def test_the_man_page_has_an_entry_for_each_flag_and_command(prefix, program):
    page = (prefix / f"share/man/man1/{program}.1").read_text().replace("\\-", "-")
    tags = " ".join(re.findall(r"^\.TP\n(.*)", page, re.MULTILINE))
    sections = page.partition(".SH COMMANDS")[2].partition(".SH OPTIONS")[0]
    commands = re.findall(r"^\.TP\n\.BR? (\w+)", sections, re.MULTILINE)
    assert (set(FLAG.findall(tags)), set(commands)) == all_words_of(program)
    assert "SYNOPSIS" in render(prefix / f"share/man/man1/{program}.1")


def test_the_configs_man_page_has_every_key(prefix):
    keys = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE)
    page = render(prefix / "share/man/man5/proxyd.yaml.5")
    assert "listeners" in keys and "`" not in page
    assert [key for key in keys if not re.search(rf"^ {{7}}{key}\b", page, re.MULTILINE)] == []


@each_program
def test_bash_completes_what_help_lists(prefix, program):
    def offers(*words):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                  '"_$1" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
        return set(output("bash", "-c", script, prefix / "share/bash-completion/completions" / program,
                          program, *words).split())

    flags, commands = help_of(program)
    assert offers("") == flags | commands
    assert offers("--ver") == {"--version"}
    assert offers("--config", "") == set(), "so that bash offers files"
    if "--files" in flags:
        assert offers("--files", "") == set(), "so that bash offers folders"
    for command in commands_of(program):
        assert offers("-s", "path", *command, "") == set().union(*help_of(program, *command))


@each_program
def test_zsh_completion_names_what_help_lists(prefix, program):
    script = (prefix / f"share/zsh/site-functions/_{program}").read_text()
    specifications = script[script.index("_arguments"):]
    commands = re.findall(r"^  '([a-z]+):", script, re.MULTILINE)
    assert (set(FLAG.findall(specifications)), set(commands)) == all_words_of(program)


def test_systemd_finds_no_fault_in_the_units(prefix):
    units = [prefix / "lib/systemd/system" / name for name in ("proxyd.service", "proxyd.socket")]
    assert f"ExecStart={prefix}/bin/proxyd " in units[0].read_text()
    result = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True,
                            env={**os.environ, "MANPATH": str(prefix / "share/man")})
    # An unknown key is only a warning.
    assert result.returncode == 0 and "proxyd" not in result.stderr, result.stderr


def test_the_package_names_its_libraries_and_keeps_edited_config(package):
    depends = output("dpkg-deb", "--field", package, "Depends")
    assert all(library in depends for library in ("libc6 (>=", "liburing2", "libyaml-cpp", "adduser"))
    assert "ca-certificates" in depends, "an ACME authority is verified with them"
    conffiles = output("dpkg-deb", "--info", package, "conffiles")
    assert conffiles.split() == ["/etc/logrotate.d/proxyd", "/etc/proxyd/proxyd.yaml"]


def test_the_package_has_the_configs_that_its_manual_links_to(package, tmp_path):
    output("dpkg-deb", "--extract", package, tmp_path)
    docs = tmp_path / "usr/share/doc/proxyd/docs"
    links = re.findall(r"\]\((\.\./conf/.*?)\)", "".join(page.read_text() for page in docs.glob("*.md")))
    assert links and [link for link in links if not (docs / link).exists()] == []


def test_the_packages_config_is_valid_and_matches_its_units(package, tmp_path):
    output("dpkg-deb", "--extract", package, tmp_path)
    config, units = tmp_path / "etc/proxyd/proxyd.yaml", tmp_path / "usr/lib/systemd/system"
    assert output(tmp_path / "usr/bin/proxyd", "-t", "-c", config).endswith("OK\n")
    assert (units / "proxyd.service").read_text() == (ROOT / "systemd/proxyd.service").read_text()
    name = re.search(r"^FileDescriptorName=(.*)", (units / "proxyd.socket").read_text(), re.MULTILINE)[1]
    assert f" name: {name} " in config.read_text()
