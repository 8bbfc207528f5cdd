#pragma once

#include "cli/commands/command.hpp"

namespace collcast::cli {

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8080;                 ///< 0 takes a free one.
  std::vector<std::string> names;  ///< By which clients may reach it, besides its own.
};

/// Serves the API and the report page, and says where on standard error. On SIGTERM or SIGINT it
/// gives running requests a second to finish, refuses the rest, and ends the process.
[[noreturn]] void serve(const ServerOptions& options, Context& context);

}  // namespace collcast::cli
