#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/shared_fd.h"
#include "core/os/unix_socket.h"
#include "services/control/json.h"

// What a master passes across an exec: a file that holds JSON, a NUL, and the raw bytes that the JSON refers
// to. The two sides may be of different releases, in either order. So a field may be added but never given
// another meaning, and a reader takes a missing one as zero or empty.
namespace proxyd::control {

// Raise this only for a change that an earlier release would misread.
inline constexpr uint64_t kHandoverVersion = 1;

// Builds the handover file. Each keep() returns a JSON reference that a HandoverReader can resolve.
class HandoverWriter {
 public:
  // The caller keeps `fd` open until the exec. Returns null if `fd` is negative.
  Json keep_descriptor(int fd);
  Json keep(const os::SharedFd& fd);
  // Stores bytes that need not be UTF-8, such as a path.
  Json keep_bytes(std::string_view bytes);
  Json keep(const os::OwnedFile& file);
  // Stores the descriptor of the daemon's shared memory, and the ID of its layout.
  Json keep_segment(int fd, uint64_t layout);

  Result<os::Fd> finish(Json state) const;
  const std::vector<int>& descriptors() const { return descriptors_; }

 private:
  std::vector<int> descriptors_;
  std::string bytes_;
  uint64_t layout_ = 0;
};

// Reads the handover file, and resolves the references in it.
class HandoverReader {
 public:
  static Result<HandoverReader> read(const os::Fd& file);
  // Takes ownership of every descriptor that was kept, so that unclaimed descriptors close with the reader.
  void adopt_descriptors();
  std::vector<int> descriptors() const;

  // Fails if this build cannot read the file's version.
  Result<> check_version() const;
  // Only a build with this layout may map the shared memory that was kept.
  uint64_t layout() const { return json::count(*document_, "layout"); }
  const Json& state() const { return json::field(*document_, "state"); }

  os::SharedFd share(const Json& reference) const;
  os::Fd take(const Json& reference) const;
  std::string bytes(const Json& reference) const;
  os::OwnedFile file(const Json& reference) const;

 private:
  HandoverReader(SharedJson document, std::string bytes)
      : document_(std::move(document)), bytes_(std::move(bytes)) {}

  SharedJson document_;
  std::string bytes_;
  std::map<uint64_t, os::SharedFd> descriptors_;
};

}  // namespace proxyd::control
