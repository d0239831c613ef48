#include "handlers/files/file_finder.h"

#include <algorithm>
#include <cerrno>

namespace proxyd::files {
namespace {

using http::Fault;
using http::FaultKind;

// How long to keep retrying when the disk pool is full or no descriptor is free.
constexpr Duration kOpenRetryTimeout = std::chrono::seconds(1);

constexpr Fault kNoFile{FaultKind::not_found, "no such file"};
constexpr Fault kForbidden{FaultKind::denied, "the file's permissions keep proxyd out", "files"};
constexpr Fault kRootForbidden{FaultKind::root_forbidden, "the workers' user may not enter the root",
                               "files.root"};
constexpr Fault kUnreadable{FaultKind::internal, "cannot read the file", "files"};
constexpr Fault kShrank{FaultKind::internal, "the file shrank while it was being sent", "files"};
constexpr Fault kNoDescriptors{FaultKind::out_of_resources, "no descriptor is free to open the file"};

bool lacks_descriptors(int error) { return error == EMFILE || error == ENFILE; }

// The warning is logged even if a backend or a fallback answers, since the cause is then harder to notice.
void warn_of_link_outside_root(const LookupResult& result, telemetry::Throttle& warnings, Instant now) {
  const auto out =
      std::ranges::find(result.tried_paths, NotFoundReason::link_outside_root, &TriedPath::reason);
  if (out != result.tried_paths.end() && warnings.admits(telemetry::Level::warn, now))
    warnings.log(telemetry::Level::warn, concat("a file counts as missing: ", describe({&*out, 1})));
}

}  // namespace

Fault fault_for(int error) {
  if (error == ENOENT) return kNoFile;
  if (error == ENODATA) return kShrank;
  if (error == EACCES || error == EPERM) return kForbidden.with_errno(error);
  return (lacks_descriptors(error) ? kNoDescriptors : kUnreadable).with_errno(error);
}

Fault fault_for(const LookupResult& result) {
  return result.root_is_forbidden ? kRootForbidden : fault_for(result.opened.error);
}

FileFinder::FileFinder(WorkerFiles& files, Observer& observer, ClientKey client)
    : files_(files),
      observer_(observer),
      client_(client),
      disk_(files.store, *this, client, kOpenRetryTimeout) {}

void FileFinder::start(Lookup lookup, Options options) {
  lookup_ = std::move(lookup);
  wants_content_ = options.wants_content;
  files_.batch.add(*this, options.may_wait);
}

void FileFinder::cancel() {
  ListNode<LookupWaiter>::unlink();
  disk_.cancel();
}

void FileFinder::look_up_on_pool() {
  auto file = std::make_shared<OpenFile>(files_.store.closer());
  disk_.submit(
      [file, lookup = lookup_, most = wants_content_ ? files_.largest_whole() : 0] {
        file->set_found(look_up(lookup));
        file->preload(most);
      },
      [this, file](const std::exception_ptr& thrown) {
        if (thrown) return observer_.on_disk_failed(fault_for(ENOMEM));
        files_.batch.note_local_devices(file->found());
        file->take_preloaded(files_.resident, files_.store.loop().now());
        report(file);
      });
}

void FileFinder::report(const std::shared_ptr<OpenFile>& file) {
  const LookupResult& result = file->found();
  if (lacks_descriptors(result.opened.error) && files_.store.free_descriptors(client_))
    return disk_.retry_later(kNoDescriptors);
  warn_of_link_outside_root(result, files_.link_warnings, files_.store.loop().now());
  observer_.on_found(file);
}

}  // namespace proxyd::files
