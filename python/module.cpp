// collcast._core: the API's dispatcher, with its replies as Python objects.

#include <pybind11/pybind11.h>

#include <chrono>
#include <future>
#include <list>
#include <thread>
#include <unordered_map>

#include "cli/api/api.hpp"
#include "collectives/forecast/parallel.hpp"

namespace collcast::python {
namespace {

namespace py = pybind11;

class Converter {
 public:
  // NOLINTNEXTLINE(misc-no-recursion): as deep as a reply.
  py::object convert(const Json& json) {
    if (json.is_object()) {
      py::dict members;
      for (const auto& [key, value] : json.get_ref<const Json::object_t&>())
        members[text(key)] = convert(value);
      return members;
    }
    if (json.is_array()) {
      py::list items(json.size());
      for (std::size_t index = 0; index < json.size(); ++index) items[index] = convert(json[index]);
      return items;
    }
    if (json.is_string()) return text(json.get_ref<const std::string&>());
    if (json.is_boolean()) return py::bool_(json.get<bool>());
    if (json.is_number_integer()) return py::int_(json.get<std::int64_t>());
    // As in the command's JSON, what is not finite is undefined.
    if (json.is_number() && std::isfinite(json.get<double>()))
      return py::float_(json.get<double>());
    return py::none();
  }

 private:
  /// Keys and names recur in every row, so each is made once.
  const py::object& text(const std::string& value) {
    py::object& known = texts_[value];
    if (!known) {
      known = py::reinterpret_steal<py::object>(
          PyUnicode_DecodeUTF8(value.data(), std::ssize(value), "replace"));
      if (!known) throw py::error_already_set();
    }
    return known;
  }

  std::unordered_map<std::string_view, py::object> texts_;
};

/// Interrupted work, which ends at its next check. The GIL guards the list.
struct Abandoned {
  std::future<Json> reply;
  std::jthread worker;
};

std::list<Abandoned>& abandoned() {
  static std::list<Abandoned> all;
  return all;
}

bool finishes_within(const std::future<Json>& reply, std::chrono::milliseconds time) {
  return reply.wait_for(time) == std::future_status::ready;
}

/// Runs `work` on a thread of its own, so that this one can hear a signal.
py::object interruptibly(std::function<Json()> work) {
  abandoned().remove_if([](const Abandoned& each) { return finishes_within(each.reply, {}); });
  std::packaged_task<Json()> task(std::move(work));
  std::future<Json> reply = task.get_future();
  std::jthread worker([job = std::move(task)](std::stop_token stop) mutable {
    stop_work_when(std::move(stop));
    job();
  });
  while (true) {
    {
      const py::gil_scoped_release unlocked;
      if (finishes_within(reply, std::chrono::milliseconds(50))) break;
    }
    if (PyErr_CheckSignals() != 0) {
      worker.request_stop();
      abandoned().push_back({std::move(reply), std::move(worker)});
      throw py::error_already_set();
    }
  }
  try {
    return Converter().convert(reply.get());
  } catch (const Error& error) {
    PyErr_SetObject(PyExc_ValueError, Converter().convert(Json(error.what())).ptr());
    throw py::error_already_set();
  }
}

cli::Context& shared_context() {
  static cli::Context context(cli::Context::Caller::library);
  return context;
}

py::object run(std::string command, std::string request) {
  return interruptibly([route = std::move(command), text = std::move(request)] {
    return cli::run_request(Field(parse_json(text, "options"), ""), route, shared_context());
  });
}

/// `batch` has the `machine` that all its `requests` are put to, so that it is read once.
py::object predict_many(std::string batch) {
  return interruptibly([text = std::move(batch)] {
    nlohmann::json parsed = parse_json(text, "options");
    const std::string name = "the machine given";
    cli::Context context(cli::Context::Caller::library);
    context.name_machine(name, *shared_context().machine(Field(parsed, "")["machine"]));
    nlohmann::json& requests = parsed["requests"];
    Json::array_t replies(requests.size());
    parallel_for(replies.size(), [&](std::size_t index) {
      requests[index].emplace("machine", name);
      replies[index] =
          cli::run_request(Field(requests[index], "", "requests[" + std::to_string(index) + "]"),
                           "predict", context);
    });
    return Json(std::move(replies));
  });
}

}  // namespace
}  // namespace collcast::python

PYBIND11_MODULE(_core, module) {
  using namespace collcast::python;
  module.attr("version") = COLLCAST_VERSION;
  module.def("run", &run);
  module.def("predict_many", &predict_many);
  // No thread may still be at work when the library's own objects are destroyed.
  py::module_::import("atexit").attr("register")(py::cpp_function([] { abandoned().clear(); }));
}
