# The headers that programs may include. Any other is private, and is not installed.
set(collcast_public_headers
    collectives/advice/transport.hpp
    collectives/advice/whatif.hpp
    collectives/algorithms/algorithms.hpp
    collectives/algorithms/catalogue.hpp
    collectives/algorithms/choice.hpp
    collectives/algorithms/defaults.hpp
    collectives/algorithms/patterns.hpp
    collectives/algorithms/teams.hpp
    collectives/forecast/basis.hpp
    collectives/forecast/goal.hpp
    collectives/forecast/interval.hpp
    collectives/forecast/parallel.hpp
    collectives/forecast/predict.hpp
    collectives/forecast/ratio.hpp
    collectives/forecast/sweep.hpp
    collectives/libraries/implementation.hpp
    collectives/libraries/openmpi/table/rules.hpp
    collectives/libraries/table_format.hpp
    collectives/schedule/buffers.hpp
    collectives/schedule/checker.hpp
    collectives/schedule/library.hpp
    collectives/schedule/problem.hpp
    collectives/schedule/programs.hpp
    collectives/schedule/schedule.hpp
    collectives/selection/audit.hpp
    collectives/selection/export.hpp
    collectives/selection/formats.hpp
    collectives/selection/judgement.hpp
    collectives/selection/select.hpp
    collectives/selection/table.hpp
    collectives/spmv/exchange.hpp
    collectives/spmv/kernel_cost.hpp
    collectives/spmv/ranking.hpp
    collectives/study/own_algorithm.hpp
    collectives/study/own_forecast.hpp
    collectives/study/textbook.hpp
    collectives/timing/fast_state.hpp
    collectives/timing/pricer.hpp
    collectives/timing/shared_resources.hpp
    collectives/timing/simulation.hpp
    collectives/timing/tape.hpp
    collectives/timing/timing.hpp
    collectives/timing/topology.hpp
    data/embedded.hpp
    data/presets.hpp
    fit/diagnosis/diagnosis.hpp
    fit/fit.hpp
    fit/messages/compute.hpp
    fit/messages/first_estimate.hpp
    fit/messages/piecewise.hpp
    fit/refinement/calibration.hpp
    fit/refinement/default_inference.hpp
    fit/refinement/dials.hpp
    fit/refinement/refine.hpp
    fit/timings/anomalies.hpp
    fit/timings/observation.hpp
    fit/timings/runs.hpp
    fit/tuning/tune.hpp
    fit/validate.hpp
    models/atomic_file.hpp
    models/channels.hpp
    models/cost.hpp
    models/curve.hpp
    models/error.hpp
    models/files/csv.hpp
    models/files/json.hpp
    models/files/json_document.hpp
    models/files/machine_file.hpp
    models/files/measurement_file.hpp
    models/files/simulator_files.hpp
    models/files/text_file.hpp
    models/gpu.hpp
    models/in_network.hpp
    models/machine.hpp
    models/measurement.hpp
    models/names.hpp
    models/notes.hpp
    models/parameter.hpp
    models/premise.hpp
    models/profile.hpp
    models/protocol.hpp
    models/sparse_matrix.hpp
    models/statistics.hpp
    models/trust.hpp
    models/units.hpp
    models/vocabulary.hpp
    probes/logs/import.hpp
    probes/logs/log.hpp
    probes/logs/profile.hpp
    probes/stream.hpp
)

# A released header that has moved: its old path, then its new one.
set(collcast_moved_headers
    fit/runs.hpp fit/timings/runs.hpp
    fit/observation.hpp fit/timings/observation.hpp
    fit/anomalies.hpp fit/timings/anomalies.hpp
    fit/first_estimate.hpp fit/messages/first_estimate.hpp
    fit/piecewise.hpp fit/messages/piecewise.hpp
    fit/compute.hpp fit/messages/compute.hpp
    fit/calibration.hpp fit/refinement/calibration.hpp
    fit/refine.hpp fit/refinement/refine.hpp
    fit/dials.hpp fit/refinement/dials.hpp
    fit/default_inference.hpp fit/refinement/default_inference.hpp
    fit/tune.hpp fit/tuning/tune.hpp
    collectives/selection/openmpi_rules.hpp collectives/libraries/openmpi/table/rules.hpp
    collectives/selection/whatif.hpp collectives/advice/whatif.hpp
    collectives/selection/transport.hpp collectives/advice/transport.hpp
)

set(collcast_forwarding_folder ${PROJECT_BINARY_DIR}/forwarding)
set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/collcast)
install(FILES include/collcast/collcast.hpp DESTINATION ${header_folder})
foreach(header IN LISTS collcast_public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${header_folder}/${folder})
endforeach()
while(collcast_moved_headers)
  list(POP_FRONT collcast_moved_headers old new)
  file(CONFIGURE OUTPUT ${collcast_forwarding_folder}/${old} CONTENT "#pragma once\n#include \"${new}\"\n")
endwhile()
install(DIRECTORY ${collcast_forwarding_folder}/ DESTINATION ${header_folder})
