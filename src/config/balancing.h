#pragma once

#include "config/types.h"

// The types of the keys that decide which server of a backend gets a request.
namespace proxyd::config {

// A method's name, or `{hash: KEY}`.
Type<Balancing> balancing();
// Text with at least one variable, whose value decides where a request goes.
Type<TemplatePtr> hash_key();
Type<Slots> slots();
Type<FairBy> fair_by();
// A status or a class of statuses that reports an error.
Type<StatusRange> retry_status();

}  // namespace proxyd::config
