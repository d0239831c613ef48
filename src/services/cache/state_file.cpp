#include "services/cache/state_file.h"

#include <cerrno>
#include <memory>

#include "services/cache/checksum.h"
#include "services/cache/file_io.h"

namespace proxyd::cache {
namespace {

constexpr auto kMagic = std::to_array("proxyd-http-cache\0\0");

// Its checksum covers its position too.
template <class T>
struct Checked {
  static Checked at(uint64_t position, const T& value) {
    return {value, checksum(static_cast<uint32_t>(position), bytes_of(value))};
  }
  bool is_whole_at(uint64_t position) const { return at(position, value).sum == sum; }

  T value;
  uint64_t sum;
};

struct Preamble {
  std::array<char, kMagic.size()> magic;
  uint32_t format;
  limits::SipKey seed;
  uint64_t run;
};
static_assert(std::has_unique_object_representations_v<Preamble>);

struct Image {
  static uint64_t position_of(size_t slot) {
    return offsetof(Image, purges) + slot * sizeof(Checked<PurgeRecord>);
  }

  bool is_usable() const {
    for (size_t slot = 0; slot < purges.size(); ++slot) {
      if (!purges[slot].is_whole_at(position_of(slot))) return false;
    }
    return preamble.is_whole_at(0) && preamble.value.magic == kMagic &&
           preamble.value.format == StateFile::kFormat;
  }

  Checked<Preamble> preamble;
  std::array<Checked<PurgeRecord>, kPurgesKept> purges;
};

int write_durably(int file, uint64_t position, std::string_view bytes) {
  const int error = write_at(file, position, bytes);
  return error != 0 || ::fdatasync(file) == 0 ? error : errno;
}

}  // namespace

uint64_t StateFile::size() { return sizeof(Image); }

Result<> StateFile::open(const limits::SipKey& new_seed, Contents& contents) const {
  const os::Fd file = open_in(folder_->get(), std::string(kName), O_RDWR | O_CREAT);
  if (!file) return system_error("cannot open the cache's state file", errno);
  const auto image = std::make_unique<Image>();
  const bool is_usable = read_object_at(file.get(), 0, *image) == 0 && image->is_usable();
  Preamble preamble = is_usable ? image->preamble.value : Preamble{kMagic, kFormat, new_seed, 0};
  ++preamble.run;
  image->preamble = Checked<Preamble>::at(0, preamble);
  for (size_t slot = 0; slot < kPurgesKept; ++slot) {
    if (!is_usable) image->purges[slot] = Checked<PurgeRecord>::at(Image::position_of(slot), {});
    contents.purges[slot] = image->purges[slot].value;
  }
  // A new file that a crash loses only makes the store start empty, so it need not be synced.
  const int error = is_usable ? write_durably(file.get(), 0, bytes_of(image->preamble))
                              : write_at(file.get(), 0, bytes_of(*image));
  if (error != 0) return system_error("cannot write the cache's state file", error);
  contents.seed = preamble.seed;
  contents.run = preamble.run;
  return {};
}

Result<> StateFile::record(const PurgeRecord& purge, Durability durability) const {
  const os::Fd file = open_in(folder_->get(), std::string(kName), O_WRONLY);
  const uint64_t position = Image::position_of(purge.number % kPurgesKept);
  const auto slot = Checked<PurgeRecord>::at(position, purge);
  const auto write = durability == Durability::now ? write_durably : write_at;
  return file && write(file.get(), position, bytes_of(slot)) == 0 ? Result<>() : remove();
}

Result<> StateFile::remove() const {
  if (::unlinkat(folder_->get(), std::string(kName).c_str(), 0) != 0)
    return errno == ENOENT ? Result<>() : system_error("cannot remove the cache's state file", errno);
  ::fsync(folder_->get());
  return {};
}

}  // namespace proxyd::cache
