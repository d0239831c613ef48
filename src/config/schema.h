#pragma once

#include "config/types.h"

namespace proxyd::config {

// These types are shared by the schema_*.cpp files.
Type<Duration> timeout();
Type<ByteSize> size_limit();
Type<ByteSize> body_limit();
Type<std::vector<Certificate>> certificates();
Type<Log> logs();
Type<std::optional<Attachment>> authorities();
Type<std::optional<ListenerTls>> listener_tls();
Type<Acme> acme();
Type<Fleet> fleet();
Type<BackendTls> backend_tls();
Type<std::vector<JobQueue>> job_queues(const Type<Backend>& backend);
// An index into Config::jobs.
Type<size_t> job_reference();
// An index into Config::backends, from a name or an address.
Type<size_t> backend_reference(Protocol of_address = Protocol::http1);

// The part of the schema that comes from the matchers and the handlers, which this folder does not know.
struct RouteSchema {
  void (*begin)(Binder&, const Node& root) = nullptr;  // runs before any key is bound
  Type<Extensions> maps;
  Type<Route> defaults;
  Type<std::vector<Route>> routes;
  std::function<void(Binder&, const Node& root)> finish;  // runs once every key is bound
};

// Every key that a config may have. The daemon's schema is handlers::schema().
class Schema {
 public:
  explicit Schema(RouteSchema routes);

  // The top-level keys, and through their shapes all the others.
  const Section& root() const { return *root_; }
  // The result is of use only if `report` has not failed.
  Config bind(const Node& tree, Context& context, Report& report) const;

 private:
  std::shared_ptr<const Section> root_;
  void (*begin_)(Binder&, const Node&);
  std::function<void(Binder&, const Node&)> finish_;
};

// A status, or a class such as 2xx.
Result<StatusRange> parse_status_range(std::string_view text, std::string_view folder);

}  // namespace proxyd::config
