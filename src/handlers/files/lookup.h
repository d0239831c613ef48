#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "handlers/files/root.h"
#include "handlers/files/settings.h"
#include "protocol/http/accept_encoding.h"

namespace proxyd::files {

// Where a route looks for its files.
struct Site {
  enum class Use : uint8_t {
    alone,
    before_backend,  // another route answers if the file is missing
    beside_php,      // the same, and more names count as PHP source
    php_scripts,     // a lookup finds the first of its `tries` that is a file, and does not open it
  };

  Site(Files files, Use site_use);

  bool has_backend() const { return use != Use::alone; }
  Root::Access access() const { return use == Use::php_scripts ? Root::Access::locate : Root::Access::read; }

  Files settings;
  std::vector<std::string> configured_extensions;  // the keys of `mime_types`
  Use use;
};

// The input of look_up(). It owns all that it uses, since the disk thread may outlive the request and the
// config.
struct Lookup {
  std::shared_ptr<const Site> site;
  std::string path;
  std::vector<std::string> tries;  // if the site has `try`, these stand in for `path`
  std::string listing_title;
  std::vector<std::string> refused_indexes;      // index files to treat as missing
  bool needs_trailing_slash = false;             // if the path is a folder, redirect the client
  std::optional<http::AcceptEncoding> accepted;  // unset if precompressed files are not wanted

  bool operator==(const Lookup&) const = default;
};

struct LookupResult {
  OpenResult opened;      // if this is a folder, the client is redirected
  std::string name;       // the file's name, without .br, .zst or .gz
  std::string real_root;  // for a script, as Root::real_path() gives it
  std::string listing;    // if there is one, this page is sent for the folder instead
  http::Coding coding = http::Coding::identity;
  bool has_variants = false;
  bool root_is_forbidden = false;
  bool is_local = false;               // the file is_on_local_file_system()
  std::vector<dev_t> local_devices;    // of the roots that were tried, from look_up() only
  std::vector<TriedPath> tried_paths;  // the paths that failed
};

// Finds and opens the file to serve. This call blocks.
LookupResult look_up(const Lookup& lookup);

// Gives the Root for a path, opened with Root::Method::cached, or null if using it might block.
using CachedRootSource = std::function<const Root*(const std::string& path)>;
// Does the same as look_up(), but gives up where that might block.
std::optional<LookupResult> look_up_cached(const Lookup& lookup, const CachedRootSource& roots);

}  // namespace proxyd::files
