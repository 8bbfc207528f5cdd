#include "probes/otf2/otf2_trace.hpp"

#include <memory>

#include "probes/otf2/rank_events.hpp"

namespace collcast {
namespace {

using otf2::RankEvents;

/// A callback for one kind of record, which gives `take` the rank's events and the record's fields.
template <typename Take>
constexpr auto for_record(Take /*take*/) {
  return [](OTF2_LocationRef, OTF2_TimeStamp time, std::uint64_t, void* events, OTF2_AttributeList*,
            auto... fields) {
    Take{}(*static_cast<RankEvents*>(events), time, fields...);
    return OTF2_CALLBACK_SUCCESS;
  };
}

void set_event_callbacks(OTF2_EvtReaderCallbacks* calls) {
  OTF2_EvtReaderCallbacks_SetEnterCallback(
      calls, for_record([](RankEvents& to, auto time, auto region) { to.enter(time, region); }));
  OTF2_EvtReaderCallbacks_SetLeaveCallback(
      calls, for_record([](RankEvents& to, auto time, auto region) { to.leave(time, region); }));
  const auto send = for_record(
      [](RankEvents& to, auto, auto peer, auto communicator, auto tag, auto bytes, auto... id) {
        to.send({peer, communicator, tag, bytes}, {id...});
      });
  OTF2_EvtReaderCallbacks_SetMpiSendCallback(calls, send);
  OTF2_EvtReaderCallbacks_SetMpiIsendCallback(calls, send);
  const auto receive = for_record(
      [](RankEvents& to, auto, auto peer, auto communicator, auto tag, auto bytes, auto... id) {
        to.receive({peer, communicator, tag, bytes}, {id...});
      });
  OTF2_EvtReaderCallbacks_SetMpiRecvCallback(calls, receive);
  OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(calls, receive);
  const auto collective = for_record([](RankEvents& to, auto, auto operation, auto communicator,
                                        auto root, auto sent, auto received, auto... id) {
    to.collective({operation, communicator, root, sent, received}, {id...});
  });
  OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(calls, collective);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(calls, collective);
  const auto start = for_record([](RankEvents& to, auto, auto id) { to.start(id); });
  OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(calls, start);
  OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(calls, start);
  OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(
      calls, for_record([](RankEvents& to, auto, auto id) { to.complete(id); }));
  OTF2_EvtReaderCallbacks_SetMpiRequestCancelledCallback(
      calls, for_record([](RankEvents& to, auto, auto id) { to.cancel(id); }));
}

bool read_events(OTF2_Reader* reader, OTF2_LocationRef location, RankEvents& events) {
  OTF2_EvtReader* const source = OTF2_Reader_GetEvtReader(reader, location);
  if (source == nullptr) return false;
  std::uint64_t count = 0;
  // A rank's own definitions, if it has any, map its numbers to the archive's.
  if (OTF2_DefReader* const local = OTF2_Reader_GetDefReader(reader, location)) {
    if (OTF2_Reader_ReadAllLocalDefinitions(reader, local, &count) != OTF2_SUCCESS) return false;
    OTF2_Reader_CloseDefReader(reader, local);
  }
  const std::unique_ptr<OTF2_EvtReaderCallbacks, decltype(&OTF2_EvtReaderCallbacks_Delete)> calls(
      OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete);
  set_event_callbacks(calls.get());
  return OTF2_Reader_RegisterEvtCallbacks(reader, source, calls.get(), &events) == OTF2_SUCCESS &&
         OTF2_Reader_ReadAllLocalEvents(reader, source, &count) == OTF2_SUCCESS &&
         OTF2_Reader_CloseEvtReader(reader, source) == OTF2_SUCCESS;
}

}  // namespace

Trace read_otf2_trace(const std::string& path) {
  // The library would otherwise print its own trail of every fault.
  OTF2_Error_RegisterCallback([](void*, const char*, std::uint64_t, const char*,
                                 OTF2_ErrorCode code, const char*, auto) { return code; },
                              nullptr);
  const std::unique_ptr<OTF2_Reader, decltype(&OTF2_Reader_Close)> reader(
      OTF2_Reader_Open(path.c_str()), OTF2_Reader_Close);
  otf2::Definitions definitions;
  if (!reader || OTF2_Reader_SetSerialCollectiveCallbacks(reader.get()) != OTF2_SUCCESS ||
      !read_definitions(reader.get(), definitions))
    throw InputError({path},
                     "cannot read this OTF2 archive; it needs the .def file and the folder of the "
                     "same name beside it");
  if (definitions.rank_locations.empty() || std::ssize(definitions.rank_locations) > max_ranks)
    throw InputError({path}, "this OTF2 archive has no MPI ranks");
  for (const OTF2_LocationRef location : definitions.rank_locations)
    OTF2_Reader_SelectLocation(reader.get(), location);
  OTF2_Reader_OpenDefFiles(reader.get());
  OTF2_Reader_OpenEvtFiles(reader.get());
  Trace trace{path};
  std::set<OTF2_CommRef> listed;
  for (const OTF2_LocationRef location : definitions.rank_locations) {
    RankEvents events(definitions, std::ssize(trace.ranks), listed);
    if (!read_events(reader.get(), location, events))
      throw InputError({path}, "the events of rank " + std::to_string(trace.ranks.size()) +
                                   " are missing or damaged");
    trace.ranks.push_back({definitions.host_of(location), events.blocks()});
  }
  return trace;
}

}  // namespace collcast
