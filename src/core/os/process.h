#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::os {

// Opens /dev/null on any of 0, 1 and 2 that is closed, so that log lines can never be written to a socket
// that got one of those numbers.
Result<> ensure_standard_descriptors();
void raise_descriptor_limit();
// The descriptor limit, less a fifth that is reserved for backends, spool files and logs.
uint64_t descriptors_for_clients();
// Raises RLIMIT_MEMLOCK to its hard limit, and returns it. The kernel compares it with the total that all of
// the user's processes have locked.
uint64_t claim_lockable_bytes();

// The resident memory of this process, without what it shares with others, such as code.
std::optional<uint64_t> own_resident_bytes();

// Asks the kernel to send signal `number` when `parent` exits. Returns false if `parent` has already exited.
// A change of user cancels the request.
bool signal_at_death_of(pid_t parent, int number);
// Withdraws that request.
void cancel_signal_at_death();
// Calls signal_at_death_of() with SIGKILL.
bool die_with_parent(pid_t parent);
// True if the process has exited, whether or not it has been reaped. It need not be a child.
bool has_ended(pid_t process);
// The start of the name of the program that a process runs. It is empty if this process may not see that.
std::string program_name_of(pid_t process);
// Turns a waitpid() status into text such as "exited with status 1".
std::string describe_exit(int status);

void ignore_signals(std::initializer_list<int> signals);
// Blocks `signals`, and returns a non-blocking descriptor for take_signal().
Result<Fd> capture_signals(std::initializer_list<int> signals);
std::optional<int> take_signal(int captured);

}  // namespace proxyd::os
