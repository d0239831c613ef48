#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/fd.h"

// Runs another program, in a child or in place of this one. Only a single-threaded process may use these.
namespace proxyd::os {

// Returns this process's environment, as NAME=VALUE with a NUL after each.
std::string packed_environment();

// The arguments and environment for a new program.
struct Invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> settings;  // NAME=VALUE, on top of `environment`
  std::string environment = packed_environment();
};

// Tells whether a path still leads to the same, unchanged file.
struct FileStamp {
  dev_t device = 0;
  ino_t inode = 0;
  int64_t changed_ns = 0;

  static Result<FileStamp> of_program(const std::string& path);
  bool operator==(const FileStamp&) const = default;
};

// The path that this process was started by: absolute, and with its symbolic links left in.
std::string started_path();
// Opens the running binary. The descriptor can be executed even after the file has been replaced. Returns an
// empty Fd on failure.
Fd open_own_program();
std::string process_name();
void set_process_name(const std::string& name);
// Reads a variable, and removes it so that no child sees it.
std::optional<std::string> take_variable(const char* name);

// The number of the first descriptor that a child inherits. The others follow in order.
inline constexpr int kInheritedFd = 3;

// Starts a child that runs the same binary, even if its file has been replaced. The child gets the standard
// descriptors, `inherited` and the signal mask, and none of the service manager's variables.
Result<pid_t> spawn_self(std::vector<std::string> arguments, std::vector<int> inherited);
// Starts `path` in a child that inherits as in spawn_self(). The child writes its standard output and error
// to `output`, leads its own process group, and is killed when this process exits.
Result<pid_t> spawn_apart(const std::string& path, Invocation invocation, std::vector<int> inherited,
                          int output);

// Starts an operator's program, whose path is the first argument, as spawn_apart() does. It gets no input,
// the default signals and the root as its working folder. Unlike the others here, a process with threads may
// call this, from the thread that lives longest.
Result<pid_t> spawn_foreign(std::vector<std::string> arguments, int output);

// These return only on failure. The descriptors in `kept` stay open, under the same numbers.
Error execute(const std::string& path, Invocation invocation, const std::vector<int>& kept);
Error execute(const Fd& program, Invocation invocation, const std::vector<int>& kept);

}  // namespace proxyd::os
