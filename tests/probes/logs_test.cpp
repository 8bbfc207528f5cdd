#include <doctest/doctest.h>

#include <cmath>

#include "models/files/measurement_file.hpp"
#include "probes/logs/import.hpp"

namespace collcast::testing {
namespace {

/// `kind bytes time`, for every row.
std::string digest(const std::string& text, const ImportOptions& options = {}) {
  std::vector<std::string> rows;
  for (const Measurement& row : import_text(text, "log", options).measurements) {
    rows.push_back(kind_name(row.kind) + " " + std::to_string(row.bytes) + " " +
                   std::to_string(std::lround(100 * row.time_us)));
  }
  return join(rows, ", ");
}

TEST_CASE("sizes are read with binary prefixes, and nonsense is refused") {
  for (const char* text : {"4096", "4K", "4k", "4KiB", "4 KB", "0.00390625MiB"})
    CHECK(parse_bytes(text) == 4096);
  for (const char* text : {"", "K", "-1", "4X", "1.5", "nan", "1e30", "4ib"})
    CHECK_THROWS_AS(parse_bytes(text), Error);
}

TEST_CASE("OSU's columns are found by name") {
  const std::string log =
      "2 nodes allocated\n# OSU MPI Allreduce Latency Test v7.4\n# Datatype: MPI_INT.\n"
      "# Size Avg Latency(us) Min Latency(us) Max Latency(us) Iterations P50 Tail Lat(us) P99 Tail "
      "Lat(us)\n"
      "0 0.02 0.01 0.03 1000 0.02 0.05\n4 2.00 1.00 3.00 1000 1.90 9.00\n8 2.50 1.50 3.50 1000 "
      "2.40 9.50\n16 2.6";
  CHECK(digest(log) == "allreduce 4 300, allreduce 8 350");
  CHECK(digest(log, {.statistic = Statistic::mean}) == "allreduce 4 200, allreduce 8 250");
  const MeasurementSet set = import_text(log, "log");
  CHECK(set.measurements[0].datatype == Datatype::int32);
  CHECK(set.warnings ==
        std::vector<std::string>{
            "log:5: left out: an empty collective returns at once, so it measures nothing",
            "log:8: left out: the row is cut short"});
}

TEST_CASE("rank prefixes, CRLF and a number cut in half change nothing that was whole") {
  const std::string expected = "pingpong 1 150, pingpong 2 175";
  CHECK(digest("# OSU MPI Latency Test v5.8\r\n# Size  Latency (us)\r\n1 1.50\r\n2 1.75\r\n4 1") ==
        expected);
  CHECK(digest("[1,0]<stdout>:# OSU MPI Latency Test\n[1,0]<stdout>:# Size Latency "
               "(us)\n[1,0]<stdout>:1 1.50\n[1,0]<stdout>:2 1.75\n") == expected);
  CHECK(digest(" 0: # OSU MPI Latency Test\n 0: # Size Latency (us)\n 0: 1 1.50\nsrun: step 2\n 0: "
               "2 1.75\n") == expected);
}

TEST_CASE("colour codes, no-break spaces, comments and odd cells change nothing") {
  for (const char* text : {"\x1B[1;32m# OSU MPI Latency Test\x1B[0m\n# Size\xC2\xA0Latency "
                           "(us)\n8\xC2\xA0\x1B[1m3.00\x1B[m\n",
                           R"(/* a */ // b
{"format": "collcast-measurements", "version": 1, "measurements": [{"kind": "pingpong", "bytes": 8, "time_us": 3}]})"})
    CHECK(digest(text) == "pingpong 8 300");
  CHECK(digest(",MPI_Send,8,at 0.1,1e-06\n,\"MPI_Recv\",8,,5e-06\n") ==
        "pingpong 8 300, send_overhead 8 100");
}

TEST_CASE("JSON is read inside a Markdown fence, and a bad row is named by its line") {
  const std::string start = R"(```json
{"format": "collcast-measurements", "version": 1, "measurements": [
{"kind": "pingpong", "bytes": 8, "time_us": 3})";
  CHECK(digest(start + "]}\n```\n") == "pingpong 8 300");
  CHECK_THROWS_WITH_AS(digest(start + ",\n7]}\n```\n"), doctest::Contains("log:4: measurements[1]"),
                       Error);
}

TEST_CASE("each tool keeps its meaning") {
  CHECK(digest("# OSU MPI Bandwidth Test v5.6\n# Size Bandwidth (MB/s)\n1000 500.00\n") ==
        "gap 1000 200");
  CHECK(digest("# Benchmarking Reduce_scatter\n# #processes = 4\n#bytes #repetitions t_min[usec] "
               "t_max[usec] t_avg[usec]\n64 10 1.00 3.00 2.00\n128 time-out.; x\n") ==
        "reduce_scatter 16 300");
  CHECK(digest("1024 781.250000 0.00001000\n") == "pingpong 1024 1000");
  CHECK(digest("# size n PRTT(1,0,s) PRTT(n,0,s) PRTT(n,PRTT(1,0,s),s) L o_s o_r g G "
               "lsqu(g,G)\n1024 10 23.276 87.518 0 5.5 1.5 1.4 -nan -nan -nan\n") ==
        "pingpong 1024 1164, gap 1024 714, send_overhead 1024 150, receive_overhead 1024 140");
  CHECK(digest("MPI_Send,8,0.1,1e-06\nMPI_Recv,8,0.1,5e-06\n") ==
        "pingpong 8 300, send_overhead 8 100");
  CHECK(digest("# Collective test starting: all_gather_perf\n# size count type redop root time "
               "algbw busbw #wrong\n1024 32 float none -1 20.5 1 1 0\n") == "allgather 128 2050");
}

TEST_CASE("a CSV reads the same however a spreadsheet saved it") {
  for (const char* text :
       {"level,bytes,time_us\ninter_node,1024,1.5\ninter_node,2048,1234.25\n",
        "Results\n\nLevel;Bytes;Time "
        "(µs)\r\ninter_node;1.024;1,5\r\n;;\r\ninter_node;2.048;1.234,25\r\n",
        "\"time_us\",\"note\",\"bytes\"\n1.5,\"a,\nb\",\"1,024\"\n\"1,234.25\",,2K\n",
        "```\nlevel,bytes,time_us\ninter_node,1024,1.5\ninter_node,2048,1234.25\nTotal,3072,1235."
        "75\n```\n",
        "bytes\ttime_ms\n1024\t0.0015\nbytes\ttime_ms\n2048\t1.23425"}) {
    CHECK(digest(text) == "pingpong 1024 150, pingpong 2048 123425");
  }
}

TEST_CASE("a profile's counts keep their thousands, and a row of units is passed over") {
  const auto first = [](const std::string& rows) {
    return read_profile("collective;bytes;ranks;time_s;calls\n" + rows, "profile").entries.at(0);
  };
  CHECK(first("bcast;8;4;3;20.000\n").calls == 20000);
  CHECK(first("bcast;8;4;1.200;4.000.000\n").time_s == 1200);
  CHECK(first("bcast;8;4;0.5;20.000\n").calls == 20);
  CHECK(first(";-;-;s;-\nbcast;8;4;3;7\n").time_s == 3);
  CHECK_THROWS_WITH_AS(first(";-;-;ms;-\nbcast;8;4;3;7\n"),
                       doctest::Contains("profile:2: unknown collective \"\". Known"), Error);
}

TEST_CASE("bad input names the file, the line and the cause") {
  const auto fails_with = [](const std::string& text, const char* message) {
    CHECK_THROWS_WITH_AS(digest(text), doctest::Contains(message), Error);
  };
  fails_with("bytes,time_us\n8,1\n16,nan\n", "log:3: time_us \"nan\" is not a finite number");
  fails_with("bytes,time_us\n8,-1\n", "log:2: the time -1 µs is negative");
  fails_with("level,bytes,time_us\ninter_node,8,1\ninter_node,16\n",
             "log:3: no value for \"time_us\"");
  fails_with("bytes,time_us\n8,\"1,234\"\n", "decimal comma or a thousands separator");
  fails_with("bytes,time_us\n8,1,5\n", "log:2: 3 cells");
  fails_with("collective,bytes,time_us\nalreduce,8,1\n", "did you mean \"allreduce\"");
  fails_with("# OSU MPI Latency Test\n# Size Latency (us)\n1 -nan\n", "log:3: the time");
  fails_with("# OSU MPI Latency Test\n# Size Lat", "no usable timing");
  fails_with("{\"format\": \"collcast-measurements\",\n\"version\": 1, \"measu",
             "log:2: not valid JSON");
  fails_with(R"({"format": "collcast-measurements", "version": 5})", "from a newer collcast");
  fails_with("hello\n", "no measurements were recognised");
}

TEST_CASE("measurements survive being written and read") {
  const MeasurementSet set = import_text(
      "collective,algorithm,ranks,bytes,time_us,statistic,fanout\nreduce,2,8,64,3.5,mean,0\n",
      "log");
  CHECK(set.measurements[0].algorithm == "chain");
  CHECK(measurements_to_text(import_text(measurements_to_text(set), "other")) ==
        measurements_to_text(set));
}

}  // namespace
}  // namespace collcast::testing
