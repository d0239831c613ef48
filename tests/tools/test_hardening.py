"""The flags of a release build, on a program that is quicker to build than proxyd."""
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(small LANGUAGES CXX)
include({ROOT}/cmake/Flags.cmake)
add_executable(small small.cpp)
"""
SOURCE = """
#include <cstdio>
int main(int argc, char**) {
  char text[16];
  std::sprintf(text, "%d", argc);
  return std::puts(text);
}
"""


def check(program):
    return subprocess.run([ROOT / "tools/check-hardening", program], capture_output=True, text=True)


def test_a_release_build_has_every_protection(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "small.cpp").write_text(SOURCE)
    for words in (["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "."], ["--build", "."]):
        subprocess.run(["cmake", *words], cwd=tmp_path, check=True)
    result = check(tmp_path / "small")
    assert (result.returncode, result.stderr) == (0, "")


def test_each_missing_protection_is_named(tmp_path):
    flags = ["-no-pie", "-fno-stack-protector", "-Wl,-z,norelro,-z,lazy,-z,execstack"]
    subprocess.run(["g++", *flags, "-xc++", "-"], cwd=tmp_path, input=SOURCE, text=True, check=True)
    result = check(tmp_path / "a.out")
    assert (result.returncode, result.stderr.count(" lacks ")) == (1, 6)
