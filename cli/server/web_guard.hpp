#pragma once

#include <httplib.h>

#include <optional>
#include <set>

#include "cli/server/server.hpp"

namespace collcast::cli {

/// Keeps other web pages from using the server through the user's browser. Such a page says where
/// it is from in `Origin`. If it has pointed its own name at this machine, that name is in `Host`.
class WebGuard {
 public:
  explicit WebGuard(const ServerOptions& options);

  /// Why the request is refused; nothing if it is not.
  [[nodiscard]] std::optional<std::string> objection_to(const httplib::Request& request) const;

  /// For every reply.
  [[nodiscard]] httplib::Headers headers() const;

  /// The page with its own scripts marked as those that `headers` lets run.
  [[nodiscard]] std::string with_scripts_allowed(std::string page) const;

 private:
  [[nodiscard]] bool is_own(const std::string& host) const;

  std::set<std::string> names_;
  std::set<std::string> given_names_;
  bool is_local_;
  std::string nonce_;
};

}  // namespace collcast::cli
