#include "cli/server/web_guard.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <climits>
#include <random>

#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

/// Of `NAME:PORT` or `[ADDRESS]:PORT`. A tunnel changes the port, so that is not compared.
std::string name_in(const std::string& authority) {
  if (authority.starts_with('[')) return lower_case(authority.substr(1, authority.find(']') - 1));
  return lower_case(authority.substr(0, authority.find(':')));
}

bool is_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (is_address(host) && host.starts_with("127."));
}

}  // namespace

WebGuard::WebGuard(const ServerOptions& options)
    : names_{lower_case(options.host)}, is_local_(is_loopback(options.host)) {
  for (const std::string& name : options.names) given_names_.insert(name_in(name));
  if (std::array<char, HOST_NAME_MAX + 1> own{};
      !is_local_ && gethostname(own.data(), own.size()) == 0) {
    const std::string name = lower_case(own.data());
    names_.insert({name, name.substr(0, name.find('.'))});
  }
  std::random_device source;
  nonce_ = fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

bool WebGuard::is_own(const std::string& host) const {
  // Only a name can be pointed here by a stranger; an address is what the client really used.
  return is_loopback(host) || names_.contains(host) || given_names_.contains(host) ||
         (!is_local_ && is_address(host));
}

std::optional<std::string> WebGuard::objection_to(const httplib::Request& request) const {
  const std::string host = lower_case(request.get_header_value("Host"));
  if (request.has_header("Host") && !is_own(name_in(host))) {
    return fmt::format(
        "this server is not {0}; if that is its name, start it with --allow-host {0}",
        printable(name_in(host).substr(0, HOST_NAME_MAX)));
  }
  const std::string origin = lower_case(request.get_header_value("Origin"));
  const std::size_t scheme_end = origin.find("://");
  const std::string from = scheme_end == std::string::npos ? "" : origin.substr(scheme_end + 3);
  const bool is_foreign = request.has_header("Origin") &&
                          (from.empty() || (from != host && !given_names_.contains(name_in(from))));
  // A picture or script that another page embeds is fetched with no Origin. A link is harmless.
  const bool is_embedded = request.get_header_value("Sec-Fetch-Site").ends_with("-site") &&
                           request.get_header_value("Sec-Fetch-Dest") != "document";
  if (is_foreign || is_embedded) return "requests from other web pages are refused";
  return std::nullopt;
}

httplib::Headers WebGuard::headers() const {
  return {
      {"Content-Security-Policy",
       fmt::format("default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src "
                   "data: blob:; connect-src 'self'; base-uri 'none'; form-action 'self'; "
                   "frame-ancestors 'none'",
                   nonce_)},
      {"X-Content-Type-Options", "nosniff"},
      {"X-Frame-Options", "DENY"},
      {"Referrer-Policy", "same-origin"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"Cache-Control", "no-store"}};
}

std::string WebGuard::with_scripts_allowed(std::string page) const {
  constexpr std::string_view tag = "\n<script>";
  for (std::size_t at = page.find(tag); at != std::string::npos; at = page.find(tag, at))
    page.insert(at + tag.size() - 1, " nonce=\"" + nonce_ + "\"");
  return page;
}

}  // namespace collcast::cli
