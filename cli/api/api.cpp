#include "cli/api/api.hpp"

#include <fmt/format.h>

#include <chrono>

#include "collectives/forecast/parallel.hpp"
#include "data/embedded.hpp"

namespace collcast::cli {
namespace {

/// Each request's work is limited, but a batch holds many.
constexpr std::chrono::seconds batch_time_limit(30);

const std::vector<std::string>& keys_of(const Command& command) {
  static const auto keys = [] {
    std::map<const Command*, std::vector<std::string>> by_command;
    for (const Command& each : commands()) {
      for (const Flag& flag : each.flags) {
        if (flag.in_api) by_command[&each].push_back(flag.name);
      }
      by_command[&each].insert(by_command[&each].end(), {"command", "version", "id"});
    }
    return by_command;
  }();
  return keys.at(&command);
}

Json answer_one(const nlohmann::json& request, const std::string& route, Context& context) {
  Json reply;
  try {
    throw_if_stopped();
    reply = run_request(Field(request, ""), route, context);
  } catch (const FieldError& error) {
    reply = error_reply(error.what(), error.field);
  } catch (const Error& error) {
    reply = error_reply(error.what());
  } catch (const std::exception& error) {
    reply = error_reply(error.what());
    reply["error"]["internal"] = true;
  }
  reply["version"] = api_version;
  if (request.is_object() && request.contains("id"))
    reply["id"] = Json::parse(request["id"].dump());
  return reply;
}

Json schema_of(const Flag& flag) {
  const Json file = Json::parse(
      R"({"type": ["string", "object"], "required": ["text"], "properties": {"name": {"type": "string"}, "text": {"type": "string"}}})");
  const auto any_of = [](const std::vector<std::string>& types) { return Json{{"type", types}}; };
  const std::array schemas = {any_of({"string"}),
                              any_of({"integer"}),
                              any_of({"number"}),
                              any_of({"boolean"}),
                              any_of({"integer", "string"}),
                              any_of({"integer", "string", "array"}),
                              any_of({"string", "object"}),
                              file,
                              Json{{"type", "array"}, {"items", file}},
                              Json{{"type", "array"}},
                              any_of({"string"}),
                              any_of({"string", "object", "array"})};
  Json schema = schemas.at(static_cast<std::size_t>(flag.type));
  schema["description"] = flag.help;
  return schema;
}

}  // namespace

const std::map<std::string, const Command*>& api_commands() {
  static const auto by_name = [] {
    std::map<std::string, const Command*> found;
    for (const Command& command : commands()) {
      if (command.in_api) found[command.name] = &command;
    }
    found["sweep"] = found.at("predict");
    return found;
  }();
  return by_name;
}

Json run_request(const Field& request, const std::string& route, Context& context) {
  if (const auto version = request.find("version"); version && version->count() != api_version)
    version->fail(fmt::format("only version {} is served", api_version));
  std::string name = route.empty() ? "predict" : route;
  request.read_text("command", name);
  if (!route.empty() && name != route) request["command"].fail("this route is for " + route);
  const auto command = api_commands().find(name);
  if (command == api_commands().end()) {
    std::vector<std::string> names;
    for (const auto& entry : api_commands()) names.push_back(entry.first);
    request["command"].fail(unknown_name("command", name, names).what());
  }
  request.allow_only(keys_of(*command->second));
  for (const Flag& flag : command->second->flags) {
    if (flag.is_required()) request[flag.name];
  }
  return command->second->run(request, context).take_json();
}

Json error_reply(const std::string& message, const std::string& field) {
  return {{"error", {{"message", message}, {"field", field.empty() ? Json() : Json(field)}}},
          {"version", api_version}};
}

Json answer(std::string_view request, const std::string& route, Context& context) {
  nlohmann::json parsed;
  try {
    parsed = parse_json(request, "request");
  } catch (const Error& error) {
    return error_reply(error.what());
  }
  if (!parsed.is_array()) return answer_one(parsed, route, context);
  if (parsed.size() > max_batch_length)
    return error_reply(fmt::format("the batch is longer than the limit of {}", max_batch_length));
  const auto deadline = std::chrono::steady_clock::now() + batch_time_limit;
  return json_list(parsed, [&](const nlohmann::json& item) {
    if (std::chrono::steady_clock::now() < deadline) return answer_one(item, route, context);
    return error_reply(
        fmt::format("not run: the batch passed its limit of {} s", batch_time_limit.count()));
  });
}

Json api_schema() {
  Json schema = Json::parse(embedded_files().at("schemas/api-replies.schema.json"));
  schema["title"] = "collcast API";
  for (const auto& [name, command] : api_commands()) {
    Json request = {{"type", "object"},
                    {"additionalProperties", false},
                    {"required", Json::array()},
                    {"properties",
                     {{"command", {{"const", name}}},
                      {"version", {{"const", api_version}}},
                      {"id", {{"description", "Returned with the reply"}}}}}};
    for (const Flag& flag : command->flags) {
      if (flag.in_api) request["properties"][flag.name] = schema_of(flag);
      if (flag.is_required()) request["required"].push_back(flag.name);
    }
    schema["$defs"][name + "_request"] = request;
    schema["anyOf"].push_back({{"$ref", "#/$defs/" + name + "_request"}});
  }
  return schema;
}

Json openapi_document() {
  const Json definitions = api_schema()["$defs"];
  const auto body = [](const Json& schema) {
    return Json{{"application/json", {{"schema", schema}}}};
  };
  const auto replies = [&](const Json& schema) {
    return Json{
        {"200", {{"description", "The result"}, {"content", body(schema)}}},
        {"default", {{"description", "A refusal"}, {"content", body(definitions["error"])}}}};
  };
  Json paths = {{"/v1/health",
                 {{"get",
                   {{"summary", "Whether the server is up"},
                    {"responses", replies(definitions["health"])}}}}}};
  for (const auto& [name, command] : api_commands()) {
    const Json responses = replies(definitions[command->name + "_reply"]);
    Json& path = paths["/v1/" + name];
    path["post"] = {{"summary", command->summary},
                    {"requestBody", {{"content", body(definitions[name + "_request"])}}},
                    {"responses", responses}};
    if (std::ranges::none_of(command->flags, &Flag::is_required))
      path["get"] = {{"summary", command->summary}, {"responses", responses}};
  }
  const Json list = {
      {"type", "array"}, {"maxItems", max_batch_length}, {"items", {{"type", "object"}}}};
  paths["/v1/batch"]["post"] = {{"summary", "Several requests, each naming its command"},
                                {"requestBody", {{"content", body(list)}}},
                                {"responses", replies(list)}};
  return {{"openapi", "3.1.0"},
          {"info", {{"title", "collcast"}, {"version", COLLCAST_VERSION}}},
          {"paths", paths}};
}

}  // namespace collcast::cli
