#include "services/control/handover.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/os/memory_file.h"

namespace proxyd::control {

Json HandoverWriter::keep_descriptor(int fd) {
  if (fd < 0) return {};
  descriptors_.push_back(fd);
  return fd;
}

Json HandoverWriter::keep(const os::SharedFd& fd) { return keep_descriptor(fd ? fd->get() : -1); }

Json HandoverWriter::keep_bytes(std::string_view bytes) {
  Json reference = Json::object({{"offset", bytes_.size()}, {"size", bytes.size()}});
  bytes_ += bytes;
  return reference;
}

Json HandoverWriter::keep(const os::OwnedFile& file) {
  return Json::object(
      {{"path", keep_bytes(file.path())}, {"device", file.device()}, {"inode", file.inode()}});
}

Json HandoverWriter::keep_segment(int fd, uint64_t layout) {
  layout_ = layout;
  return keep_descriptor(fd);
}

Result<os::Fd> HandoverWriter::finish(Json state) const {
  Json document =
      Json::object({{"version", kHandoverVersion}, {"layout", layout_}, {"descriptors", descriptors_}});
  document["state"] = std::move(state);
  return os::memory_file_with(json::dump(document) + '\0' + bytes_);
}

Result<HandoverReader> HandoverReader::read(const os::Fd& file) {
  const auto content = os::read_whole(file);
  if (!content) return content.error();
  const size_t end = content->find('\0');
  auto document = json::parse(std::string_view(*content).substr(0, end));
  if (!document || end == std::string::npos) return Error{"the running daemon's state cannot be read"};
  return HandoverReader(json::share(std::move(*document)), content->substr(end + 1));
}

void HandoverReader::adopt_descriptors() {
  for (const Json& number : json::items(*document_, "descriptors")) {
    const int fd = static_cast<int>(json::count(number));
    if (!descriptors_.contains(json::count(number)) && ::fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
      descriptors_[json::count(number)] = os::share(os::Fd(fd));
  }
}

std::vector<int> HandoverReader::descriptors() const {
  std::vector<int> numbers;
  numbers.reserve(descriptors_.size());
  for (const auto& entry : descriptors_) numbers.push_back(entry.second->get());
  return numbers;
}

Result<> HandoverReader::check_version() const {
  if (const uint64_t version = json::count(*document_, "version");
      version == 0 || version > kHandoverVersion) {
    return Error{concat("this build reads a daemon's state up to version ", kHandoverVersion,
                        ", and the running one writes version ", version, "; restart instead")};
  }
  return {};
}

os::SharedFd HandoverReader::share(const Json& reference) const {
  const auto found = descriptors_.find(json::count(reference));
  return reference.is_null() || found == descriptors_.end() ? nullptr : found->second;
}

os::Fd HandoverReader::take(const Json& reference) const {
  const os::SharedFd fd = share(reference);
  return fd ? std::move(*fd) : os::Fd();
}

std::string HandoverReader::bytes(const Json& reference) const {
  const uint64_t offset = json::count(reference, "offset");
  return offset < bytes_.size() ? bytes_.substr(offset, json::count(reference, "size")) : std::string();
}

os::OwnedFile HandoverReader::file(const Json& reference) const {
  return {bytes(json::field(reference, "path")), json::count(reference, "device"),
          json::count(reference, "inode")};
}

}  // namespace proxyd::control
