#include "advice/diagnosis/remedy_settings.hpp"

namespace collcast::diagnosis {
namespace {

/// The start of the variables that a way of sending reads.
constexpr std::array transport_prefixes = {"FI_CXI_", "FI_OFI_RXM_", "UCX_", "OMPI_MCA_btl_tcp_",
                                           "MV2_"};

/// One of those; empty if the log does not show which.
std::string_view prefix_in_use(const Measurement& row, const Machine* machine) {
  const std::string library = name_key(row.library);
  const std::string transport = lower_case(row.transport);
  const auto has = [&](const char* part) { return row.settings.find(part) != std::string::npos; };
  if (library.starts_with("mvapich2")) return "MV2_";
  if (transport.starts_with("cxi") || has("FI_CXI_") || library.starts_with("cray"))
    return "FI_CXI_";
  if (transport.starts_with("mlx") || has("pml=ucx")) return "UCX_";
  if (transport.starts_with("verbs")) return "FI_OFI_RXM_";
  if (transport == "tcp" && (has("pml=ob1") || has("pml=^ucx"))) return "OMPI_MCA_btl_tcp_";
  return machine != nullptr && machine->name == "slingshot" ? "FI_CXI_" : "";
}

}  // namespace

Environment settings_that_act(Environment environment, const Measurement& row,
                              const Machine* machine) {
  const std::string_view in_use = prefix_in_use(row, machine);
  const std::string library = name_key(row.library);
  const bool is_later_mvapich = library.starts_with("mvapich3") || library.starts_with("mvapich4");
  std::erase_if(environment, [&](const auto& setting) {
    const std::string& name = setting.first;
    if (name.starts_with("MV2_") && is_later_mvapich) return true;
    return !in_use.empty() && !name.starts_with(in_use) &&
           std::ranges::any_of(transport_prefixes,
                               [&](const char* prefix) { return name.starts_with(prefix); });
  });
  const std::vector<std::string> logged = split(row.settings, ' ');
  const auto is_set_already = [&](const auto& setting) {
    const auto& [name, value] = setting;
    return std::ranges::count(logged,
                              name.substr(name.starts_with("OMPI_MCA_") ? 9 : 0) + "=" + value) > 0;
  };
  return std::ranges::all_of(environment, is_set_already) ? Environment{} : environment;
}

}  // namespace collcast::diagnosis
