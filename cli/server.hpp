#pragma once

#include "cli/command.hpp"

namespace collcast::cli {

/// Serves the API and the report page until SIGTERM or SIGINT, and then lets running requests
/// finish. Port 0 takes a free one. It says where it listens on standard error.
void serve(const std::string& host, int port, Context& context);

}  // namespace collcast::cli
