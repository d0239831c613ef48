#include "simulation/content.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/base/check.h"
#include "core/base/text.h"
#include "simulation/rng.h"

namespace proxyd::sim {
namespace {

constexpr size_t kStripeSize = 3'000;

// The file is renamed into place, because another run may be reading it.
void write_file(const std::filesystem::path& path, std::string_view content) {
  const std::string temporary = concat(path.native(), '.', getpid());
  PROXYD_CHECK((std::ofstream(temporary, std::ios::binary) << content << std::flush).good());
  const std::array<timespec, 2> times{{{kFileTime, 0}, {kFileTime, 0}}};
  PROXYD_CHECK(utimensat(AT_FDCWD, temporary.c_str(), times.data(), 0) == 0);
  std::filesystem::rename(temporary, path);
}

}  // namespace

std::string_view noise() {
  static const std::string bytes = [] {
    std::string text(kMiB, '\0');
    Rng rng(0);
    for (size_t at = 0; at < text.size(); at += sizeof(uint64_t)) {
      const uint64_t bits = rng.next() & (at / kStripeSize % 2 == 0 ? UINT64_MAX : 0x4343434343434343U);
      std::memcpy(&text[at], &bits, sizeof bits);
    }
    return text;
  }();
  return bytes;
}

std::string file_name(size_t size) { return concat(size, ".txt"); }

std::string_view file_content(size_t size) { return noise().substr(noise().size() - 2 * size - 1, size); }

const std::string& file_root() {
  static const std::string root = [] {
    const std::string folder = std::filesystem::read_symlink("/proc/self/exe").replace_filename("files");
    for (const std::string_view route : {kFilesOnly, kFilesOrBuffered, kFilesOrStreamed}) {
      std::filesystem::create_directories(concat(folder, route));
      for (const size_t size : kFileSizes)
        write_file(concat(folder, route, '/', file_name(size)), file_content(size));
    }
    return folder;
  }();
  return root;
}

}  // namespace proxyd::sim
