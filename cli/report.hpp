#pragma once

#include <map>

#include "collectives/forecast/predict.hpp"
#include "models/files/json.hpp"
#include "models/measurement.hpp"

namespace collcast::cli {

/// Everything that the page draws, for the call in `request`.
Json report_data(const Machine& machine, const MeasurementSet& measurements,
                 const Request& request);

/// The self-contained page. With null `data` it shows controls, and asks the server.
std::string report_page(const Json& data);

}  // namespace collcast::cli

namespace collcast {

/// The page's template, script and plotting library, by file name.
const std::map<std::string_view, std::string_view>& page_files();

}  // namespace collcast
