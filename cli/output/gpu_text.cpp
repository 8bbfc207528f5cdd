#include "cli/output/gpu_text.hpp"

#include <fmt/format.h>

#include "cli/output/text_table.hpp"
#include "models/gpu.hpp"

namespace collcast::cli {

std::string describe_gpus(const Machine& machine) {
  const Gpu& gpu = *machine.node.gpu;
  const double nic_gbytes = nic_gbytes_of(machine);
  TextTable table({"<algorithm", "<protocol", "start", "hop in a node", "hop between nodes",
                   "GB/s in a node", "GB/s of a NIC"});
  for (const KernelCosts& kernel : gpu.kernels) {
    const double rail_gbytes = std::min(nic_gbytes * kernel.nic_share,
                                        kernel.network_channel_gbytes * gpu.design.rail_channels);
    table.add({name_of(kernel.kind.pattern), name_of(kernel.kind.protocol),
               format_time(kernel.start_us), format_time(kernel.node_hop_us),
               format_time(kernel.network_hop_us), fmt::format("{:.0f}", kernel.node_gbytes),
               fmt::format("{:.1f}", rail_gbytes)});
  }
  return fmt::format("A node has {} {} GPUs, and {} × {:.3g} GB/s to the network.\n",
                     gpu.design.per_node, name_of(gpu.design.generation), machine.node.nics,
                     nic_gbytes) +
         table.text() +
         (machine.in_network ? fmt::format("Reducing switches: {}.\n", machine.in_network->name)
                             : "");
}

}  // namespace collcast::cli
