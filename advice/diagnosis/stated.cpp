#include "advice/diagnosis/stated.hpp"

#include <fmt/format.h>

#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/series.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast::diagnosis {
namespace {

std::string name_in(const std::string& setting) { return setting.substr(0, setting.find('=')); }
std::string value_in(const std::string& setting) { return setting.substr(setting.find('=') + 1); }

/// Open MPI passes over a variable that it does not know, and a file without its switch.
std::optional<Fault> unloaded_rules(const Measurement& job) {
  const std::string file_name = "coll_tuned_dynamic_rules_filename";
  const std::string switch_name = "coll_tuned_use_dynamic_rules";
  std::string file = setting_about(job, {file_name.c_str()});
  if (file.empty()) file = setting_about(job, {"dynamic_rules_file"});
  if (file.empty() || file.starts_with("coll_han") || !job.collective()) return std::nullopt;
  const std::string on = setting_about(job, {switch_name.c_str()});
  const bool is_on = !on.empty() && value_in(on) != "0" && value_in(on) != "false";
  if (is_on && name_in(file) == file_name) return std::nullopt;
  const Environment environment = {{"OMPI_MCA_" + file_name, value_in(file)},
                                   {"OMPI_MCA_" + switch_name, "1"}};
  return Fault{.evidence = name_in(file) == file_name
                               ? "the job names a rules file, and does not set " + switch_name
                               : "the job sets " + name_in(file) + ", which Open MPI does not know",
               .kind = Cause::rules_not_loaded,
               .cause = "the rules file was never loaded, so the library's default ran",
               .remedy = "check the file with `collcast audit`, and then load it: " +
                         export_line(environment),
               .environment = environment};
}

}  // namespace

std::string describe_job(const Measurement& job) {
  if (!job.ranks) return "the job";
  const Bytes nodes = ceil_div(*job.ranks, job.ranks_per_node.value_or(*job.ranks));
  return fmt::format("{} rank{}{}", *job.ranks, job.ranks == 1 ? "" : "s",
                     nodes > 1 ? fmt::format(" on {} nodes", nodes) : "");
}

std::optional<Fault> stated_fault(const Measurement& job) {
  if (job.is_one_of_copies) {
    return Fault{.evidence = "each process of the launch printed a table of its own",
                 .kind = Cause::built_without_mpi,
                 .cause =
                     "nccl-tests was built without MPI, so these are copies of a one-node job, "
                     "and no data crossed the network",
                 .remedy = "build nccl-tests with `make MPI=1 MPI_HOME=...`, and run it again"};
  }
  if (!job.lacks_gpudirect) return unloaded_rules(job);
  const std::string level = setting_about(job, {"gdr_level"});
  return Fault{
      .evidence = "NCCL's lines show that no NIC uses GPUDirect RDMA",
      .kind = Cause::no_gpudirect,
      .cause = "GPUDirect RDMA is off, so all data passes through the host's memory",
      .remedy = (level.empty() ? "" : "unset " + name_in(level) + "; if it stays off, ") +
                "check on every node that the driver offers it (the module nvidia_peermem, "
                "or DMA-BUF), and that each GPU shares a PCIe switch with a NIC"};
}

std::optional<Fault> stated_tcp(const Measurement& job) {
  if (job.transport != "tcp" || !is_of_nccl(job) || is_within_node(job) == true)
    return std::nullopt;
  const std::string setting = setting_about(job, {"ib_disable", "nccl_net"});
  const bool is_asked_for = setting == "NCCL_IB_DISABLE=1" || setting == "NCCL_NET=Socket";
  return Fault{.evidence = "NCCL's lines show the network Socket",
               .kind = Cause::tcp_or_oversubscribed,
               .cause = "NCCL fell back to TCP between the nodes",
               .remedy = is_asked_for
                             ? "unset " + name_in(setting)
                             : "if the nodes have an RDMA network, check that the job can see its "
                               "devices (ibv_devinfo, or fi_info) and, on EFA or Slingshot, NCCL's "
                               "plug-in for it"};
}

}  // namespace collcast::diagnosis
