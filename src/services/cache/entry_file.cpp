#include "services/cache/entry_file.h"

#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/text.h"
#include "services/cache/checksum.h"

namespace proxyd::cache {
namespace {

constexpr size_t kChunkSize = EntryFile::kChunkSize;
// More than any head that a backend may send.
constexpr uint64_t kLargestHead = 64 * kMiB;

struct Footer {
  uint64_t body_size;
  uint64_t head_size;
  uint64_t purges_checked;
  uint32_t tail_checksum;
  uint32_t checksum;  // of the head, and of the footer with a zero here
};

// Where a byte of the body is in the file.
uint64_t position_of(uint64_t offset) { return offset + offset / kChunkSize * sizeof(uint32_t); }

uint32_t fingerprint_of(const struct stat& status) { return checksum(0, bytes_of(status.st_mtim)) | 1U; }

template <class Number>
bool take_hex(std::string_view& text, Number& number) {
  const std::string_view digits = take_until(text, '-');
  return std::from_chars(digits.data(), digits.data() + digits.size(), number, 16).ec == std::errc();
}

}  // namespace

std::optional<EntryName> EntryName::parse(std::string_view name) {
  EntryName parsed;
  std::string_view rest = name;
  const bool has_numbers = take_hex(rest, parsed.store) && take_hex(rest, parsed.id) &&
                           take_hex(rest, parsed.key.hash) && take_hex(rest, parsed.key.url) &&
                           take_hex(rest, parsed.key.selector) && take_hex(rest, parsed.key.variant);
  return has_numbers && parsed.to_string() == name ? std::optional(parsed) : std::nullopt;
}

std::string EntryName::to_string() const {
  std::string name(Digits(store, 16).view());
  for (const uint64_t number : {id, key.hash, key.url, uint64_t{key.selector}, key.variant})
    name.append("-").append(Digits(number, 16).view());
  return name;
}

uint64_t EntryFile::size_for(uint64_t body_size, size_t head_size) {
  return position_of(body_size) + head_size + sizeof(Footer);
}

size_t EntryFile::room_for(size_t size) { return position_of(size); }

// A chunk that is whole, but belongs to another file or another place, fails its check too.
uint32_t EntryFile::first_checksum(uint64_t offset) const {
  return checksum(name_.store, bytes_of(std::array{name_.id, name_.key.hash, offset}));
}

std::string EntryFile::encode(const FileExtent& extent, const Trailer& trailer) const {
  Footer footer{extent.size, trailer.head.size(), trailer.purges_checked, extent.tail_checksum, 0};
  footer.checksum = checksum(checksum(first_checksum(0), trailer.head), bytes_of(footer));
  return concat(trailer.head, bytes_of(footer));
}

int EntryFile::append(FileExtent& extent, std::span<const std::string_view> pieces,
                      const Trailer* trailer) const {
  const os::Fd file = open(O_WRONLY | (extent.size == 0 ? O_CREAT | O_TRUNC : 0));
  if (!file) return errno;
  FileExtent grown = extent;
  std::string bytes;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const size_t used = grown.size % kChunkSize;
      const std::string_view part = piece.substr(0, kChunkSize - used);
      piece.remove_prefix(part.size());
      grown = {grown.size + part.size(),
               checksum(used == 0 ? first_checksum(grown.size) : grown.tail_checksum, part)};
      bytes += part;
      if (grown.size % kChunkSize == 0) bytes += bytes_of(grown.tail_checksum);
    }
  }
  if (trailer != nullptr) bytes += encode(grown, *trailer);
  if (const int error = write_at(file.get(), position_of(extent.size), bytes); error != 0) return error;
  extent = grown;
  return 0;
}

// The file keeps its time, so that its body need not be checked again. The lock keeps a load from seeing half
// of the change. A file that has been spoilt meanwhile stays so.
int EntryFile::replace_trailer(const FileExtent& extent, const Trailer& trailer) const {
  const os::Fd file = open(O_WRONLY);
  struct stat before {};
  if (!file || ::flock(file.get(), LOCK_EX) != 0 || ::fstat(file.get(), &before) != 0) return errno;
  if (static_cast<uint64_t>(before.st_size) <= position_of(extent.size)) return kDamaged;
  if (const int error = write_at(file.get(), position_of(extent.size), encode(extent, trailer)); error != 0)
    return error;
  const std::array times{before.st_atim, before.st_mtim};
  const auto size = static_cast<off_t>(size_for(extent.size, trailer.head.size()));
  return ::ftruncate(file.get(), size) == 0 && ::futimens(file.get(), times.data()) == 0 ? 0 : errno;
}

int EntryFile::spoil(const FileExtent& extent) const {
  const os::Fd file = open(O_WRONLY);
  const auto size = static_cast<off_t>(position_of(extent.size));
  return file && ::flock(file.get(), LOCK_EX) == 0 && ::ftruncate(file.get(), size) == 0 ? 0 : errno;
}

int EntryFile::load(uint32_t verified, uint64_t largest_body, Loaded& loaded) const {
  const os::Fd file = open(O_RDONLY);
  struct stat status {};
  if (!file || ::flock(file.get(), LOCK_SH) != 0 || ::fstat(file.get(), &status) != 0) return errno;
  if (const int error = read_trailer(file.get(), status.st_size, loaded); error != 0) return error;
  ::flock(file.get(), LOCK_UN);
  loaded.fingerprint = fingerprint_of(status);
  const uint64_t size = loaded.extent.size;
  const bool keeps_body = size <= largest_body;
  if (!keeps_body && loaded.fingerprint == verified) return 0;
  const size_t step = keeps_body ? size : 16 * kChunkSize;
  std::string room(room_for(step), '\0');
  for (uint64_t offset = 0; offset < size; offset += step) {
    const int error = read_from(file.get(), loaded.extent, offset, std::min(step, size - offset), room);
    if (error != 0) return error;
  }
  room.resize(step);
  if (keeps_body) loaded.body = std::move(room);
  return 0;
}

int EntryFile::read_trailer(int file, uint64_t file_size, Loaded& loaded) const {
  Footer footer{};
  if (file_size < sizeof(footer)) return kDamaged;
  if (const int error = read_object_at(file, file_size - sizeof(footer), footer); error != 0) return error;
  if (footer.body_size > file_size || footer.head_size > kLargestHead ||
      size_for(footer.body_size, footer.head_size) != file_size)
    return kDamaged;
  loaded.extent = {footer.body_size, footer.tail_checksum};
  loaded.trailer = {std::string(footer.head_size, '\0'), footer.purges_checked};
  if (const int error = read_at(file, position_of(footer.body_size), loaded.trailer.head); error != 0)
    return error;
  return encode(loaded.extent, loaded.trailer).ends_with(bytes_of(footer)) ? 0 : kDamaged;
}

int EntryFile::read(const FileExtent& extent, uint64_t offset, size_t size, std::span<char> room) const {
  const os::Fd file = open(O_RDONLY);
  return file ? read_from(file.get(), extent, offset, size, room) : errno;
}

int EntryFile::read_from(int file, const FileExtent& extent, uint64_t offset, size_t size,
                         std::span<char> room) const {
  if (const int error = read_at(file, position_of(offset), room.first(room_for(size))); error != 0)
    return error;
  for (size_t done = 0; done < size; done += kChunkSize) {
    const std::string_view chunk(&room[position_of(done)], std::min(kChunkSize, size - done));
    uint32_t expected = extent.tail_checksum;
    if (chunk.size() == kChunkSize) std::memcpy(&expected, chunk.data() + kChunkSize, sizeof(expected));
    if (checksum(first_checksum(offset + done), chunk) != expected) return kDamaged;
    std::memmove(&room[done], chunk.data(), chunk.size());
  }
  return 0;
}

void EntryFile::remove() const { ::unlinkat(folder_->get(), name_.to_string().c_str(), 0); }

}  // namespace proxyd::cache
