#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "config/redactor.h"
#include "core/base/result.h"

namespace proxyd::config {

class Schema;

inline constexpr std::string_view kDefaultPath = "/etc/proxyd/proxyd.yaml";

inline constexpr std::string_view kSystemControlPath = "/run/proxyd/control.sock";

struct Loaded {
  Config config;
  // For from_wire(). Everything is expanded: it depends on no file, environment, user or working folder.
  std::string wire;
  std::vector<std::string> warnings;
  Redactor redactor;  // for whatever else is said of this config's paths, addresses and user
  std::string dump;   // with Flags::dump: the config as it will be used, in YAML and without secrets
};

// What the command line gives in place of a file, or on top of one. Empty means not given.
struct Flags {
  std::vector<std::string> listen;
  std::vector<std::string> domains;
  std::vector<std::string> to;
  std::string workers;
  std::string io;
  std::string control;
  std::string state_dir;
  std::string files;
  bool dump = false;
};

// An error lists every mistake, each as `FILE:LINE:COLUMN: cause` with the line shown.
Result<Loaded> load_file(const Schema& schema, const std::string& path, const Flags& flags = {});
// As if `text` were in the file at `path`.
Result<Loaded> load_text(const Schema& schema, std::string_view text, const std::string& path,
                         const Flags& flags = {});
// An error names the flag.
Result<Loaded> load_flags(const Schema& schema, const Flags& flags);
Result<Config> from_wire(const Schema& schema, std::string_view wire);

// The `control` of a file, even one with mistakes elsewhere, so that its daemon can still be reached.
Result<std::string> control_path_in(const std::string& path);
std::string default_control_path();

// The text of docs/configuration.md.
std::string reference_page(const Schema& schema);

}  // namespace proxyd::config
