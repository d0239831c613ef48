#pragma once

#include <chrono>
#include <memory>

#include "config/attachment.h"
#include "core/base/result.h"

namespace proxyd::config {

// Judges PEM files as OpenSSL will when a worker loads them. It remembers what it has decoded, since
// thousands of certificates may share a few chains. No message holds any of a file's bytes.
class PemInspector {
 public:
  struct Validity {
    std::chrono::sys_seconds from;
    std::chrono::sys_seconds until;
  };

  PemInspector();
  ~PemInspector();

  // A certificate and then its chain. The dates are those of the first.
  Result<Validity> inspect_chain(const Attachment& file);
  // Whether it fits `chain` is judged only if that has passed inspect_chain().
  Result<> inspect_key(const Attachment& file, const Attachment& chain);
  Result<> inspect_authorities(const Attachment& file);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace proxyd::config
