#include "models/vocabulary.hpp"

namespace collcast {

std::string premise_words(const Premises& premises) {
  std::vector<std::string> words;
  for (const Premise premise : premises) words.push_back(name_of(premise));
  return join(words, ",");
}

std::string describe_premises(const Premises& premises) {
  constexpr std::array meanings = {"every reduction's operation commutes",
                                   "all ranks pass a collective the same datatype and count",
                                   "no call is on fp8 elements"};
  std::vector<std::string> clauses;
  for (const Premise premise : premises)
    clauses.emplace_back(meanings.at(static_cast<std::size_t>(premise)));
  return join(clauses, ", and ");
}

}  // namespace collcast
