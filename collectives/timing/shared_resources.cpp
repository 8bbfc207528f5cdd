#include "collectives/timing/shared_resources.hpp"

namespace collcast {

void SharedResources::submit(std::uint32_t message, const Use& use, double work_us,
                             double time_us) {
  const double entry_us = std::max(time_us, now_us_);
  entries_.push({entry_us, message, use.resource, use.id, work_us, entry_us});
}

SharedResources::Server& SharedResources::advance(std::size_t id, double time_us) {
  now_us_ = time_us;
  Server& server = servers_[id];
  if (!server.jobs.empty()) {
    server.service_us += (time_us - server.updated_us) / static_cast<double>(server.jobs.size());
  }
  server.updated_us = time_us;
  return server;
}

void SharedResources::plan_exit(std::size_t id, Server& server) {
  ++server.version;
  if (server.jobs.empty()) return;
  const double left_us = std::max(0.0, server.jobs.top().key_us - server.service_us);
  exits_.push({now_us_ + left_us * static_cast<double>(server.jobs.size()), id, server.version});
}

std::optional<SharedResources::Completion> SharedResources::next() {
  while (!entries_.empty() || !exits_.empty()) {
    if (exits_.empty() || (!entries_.empty() && entries_.top().key_us < exits_.top().time_us)) {
      Job job = entries_.top();
      entries_.pop();
      Server& server = advance(job.id, job.key_us);
      job.key_us = server.service_us + job.work_us;
      server.jobs.push(job);
      plan_exit(job.id, server);
      continue;
    }
    const Exit exit = exits_.top();
    exits_.pop();
    if (exit.version != servers_[exit.id].version) continue;
    Server& server = advance(exit.id, exit.time_us);
    const Job job = server.jobs.top();
    server.jobs.pop();
    plan_exit(exit.id, server);
    return Completion{job.message, job.resource, now_us_ - job.entered_us};
  }
  return std::nullopt;
}

}  // namespace collcast
