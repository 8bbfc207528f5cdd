#include "collectives/timing/shared_resources.hpp"

#include <bit>
#include <utility>

namespace collcast {

/// Times are not negative, so their bits are in the same order as they are.
void SharedResources::Calendar::push(const Event& event) {
  const auto bucket =
      static_cast<std::size_t>(std::bit_width(std::bit_cast<std::uint64_t>(event.time_us) ^ last_));
  buckets_[bucket].push_back(event);
  filled_ |= std::uint64_t{1} << bucket;
}

std::optional<SharedResources::Event> SharedResources::Calendar::pop() {
  if (buckets_[0].empty()) {
    filled_ &= ~std::uint64_t{1};
    if (filled_ == 0) return std::nullopt;
    std::vector<Event>& first = buckets_[static_cast<std::size_t>(std::countr_zero(filled_))];
    filled_ &= filled_ - 1;
    last_ = std::bit_cast<std::uint64_t>(std::ranges::min(first, {}, &Event::time_us).time_us);
    for (const Event& event : first) push(event);
    first.clear();
  }
  const Event event = buckets_[0].back();
  buckets_[0].pop_back();
  return event;
}

void SharedResources::submit(std::uint32_t message, const Use& use, double work_us,
                             double time_us) {
  const auto server = static_cast<std::uint32_t>(use.id);
  if (server >= servers_.size()) servers_.resize(server + 1);
  servers_[server].resource = use.resource;
  const double entry_us = std::max(now_us_, time_us);
  if (submitted_ && (submitted_->subject != message || submitted_->time_us != entry_us))
    calendar_.push(*std::exchange(submitted_, std::nullopt));
  if (!submitted_) submitted_ = {entry_us, message, no_work};
  if (first_spare_work_ == no_work) {
    first_spare_work_ = static_cast<std::uint32_t>(works_.size());
    works_.push_back({.next = no_work});
  }
  const std::uint32_t work = std::exchange(first_spare_work_, works_[first_spare_work_].next);
  works_[work] = {work_us, server, std::exchange(submitted_->first_work, work)};
}

SharedResources::Server& SharedResources::advance(std::uint32_t id) {
  Server& server = servers_[id];
  if (now_us_ > server.updated_us && !server.jobs.empty())
    server.service_us += (now_us_ - server.updated_us) / static_cast<double>(server.jobs.size());
  server.updated_us = now_us_;
  return server;
}

void SharedResources::enter(const Event& event) {
  for (std::uint32_t index = event.first_work; index != no_work;) {
    Work& work = works_[index];
    Server& server = advance(work.server);
    server.jobs.push({server.service_us + work.us, now_us_, event.subject});
    plan_visit(work.server, server);
    index = std::exchange(work.next, std::exchange(first_spare_work_, index));
  }
}

double SharedResources::next_exit_us(const Server& server) const {
  const double left_us = std::max(0.0, server.jobs.top().service_us - server.service_us);
  return now_us_ + left_us * static_cast<double>(server.jobs.size());
}

void SharedResources::plan_visit(std::uint32_t id, Server& server) {
  const double exit_us = next_exit_us(server);
  if (server.visit_us && *server.visit_us <= exit_us) return;
  server.visit_us = exit_us;
  calendar_.push({exit_us, id, no_work});
}

std::optional<SharedResources::Completion> SharedResources::next() {
  // Jobs that began together end together, apart from rounding.
  constexpr double rounding = 1 + 1e-14;
  if (submitted_) calendar_.push(*std::exchange(submitted_, std::nullopt));
  for (;;) {
    if (visited_) {
      Server& server = servers_[*visited_];
      if (!server.jobs.empty() && next_exit_us(server) <= now_us_ * rounding) {
        const Job job = server.jobs.top();
        server.jobs.pop();
        return Completion{job.message, server.resource, now_us_ - job.entered_us};
      }
      if (!server.jobs.empty()) plan_visit(*visited_, server);
      visited_.reset();
    }
    const std::optional<Event> event = calendar_.pop();
    if (!event) return std::nullopt;
    now_us_ = event->time_us;
    if (event->first_work == alarm) return Completion{.message = event->subject, .is_alarm = true};
    if (event->first_work != no_work) {
      enter(*event);
    } else if (servers_[event->subject].visit_us == now_us_) {
      advance(event->subject).visit_us.reset();
      visited_ = event->subject;
    }
  }
}

}  // namespace collcast
