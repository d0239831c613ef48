// For LD_PRELOAD. Files in the folder $FAULTY_DISK control the disk under a job store, and under the cache's
// state file: syncs wait while `hold` exists, syncs fail while `fail` exists, and writes fail while `full`
// exists. Each sync appends a byte to `syncs` as it begins.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <string>

namespace {

std::string control(const char* name) {
  const char* folder = std::getenv("FAULTY_DISK");
  return std::string(folder ? folder : "") + "/" + name;
}

bool is_on(const char* name) { return access(control(name).c_str(), F_OK) == 0; }

bool is_of_a_store(int fd) {
  std::array<char, PATH_MAX> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(fd);
  if (readlink(link.c_str(), path.data(), path.size() - 1) <= 0) return false;
  const std::string_view name(path.data());
  const auto has = [name](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return has(".sqlite") || (has("/cache-") && name.ends_with("/state"));
}

int fail_with(int code) {
  errno = code;
  return -1;
}

int sync_with(long call, int fd) {
  if (is_of_a_store(fd)) {
    const int tally = open(control("syncs").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    syscall(SYS_write, tally, ".", 1);
    close(tally);
    while (is_on("hold")) usleep(1000);
    if (is_on("fail")) return fail_with(EIO);
  }
  return static_cast<int>(syscall(call, fd));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int fd) { return sync_with(SYS_fsync, fd); }
extern "C" int fdatasync(int fd) { return sync_with(SYS_fdatasync, fd); }

extern "C" ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) {
  if (is_of_a_store(fd) && is_on("full")) return fail_with(ENOSPC);
  return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
