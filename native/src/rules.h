// The parts of docs/search.md that look at one hypothesis alone.
#pragma once

#include <span>
#include <vector>

#include "model.h"
#include "request.h"

namespace seqglass {

// Throws std::invalid_argument unless the request is safe to run on a model of this shape.
void check_request(const Request& request, const Shape& shape);

// Sets `banned` to the tokens that may not follow `written`, which begins with the start token.
void find_banned(const SearchOptions& options, std::span<const int> written, int end_id,
                 std::vector<int>& banned);

// Whether `output` followed by `next` ends in a repetition loop.
bool ends_in_loop(std::span<const int> output, int next);

// The tokens likely to follow `output`, if it seems to be copying a name, number or other span of
// the source. A long copy tends to go on, so there are as many as have been copied so far.
std::span<const int> guess_copied(std::span<const int> source, std::span<const int> output);

// What a total log-probability is divided by to give a score.
float length_penalty(const SearchOptions& options, int length);

// The token that this sample draws at this step, or -1 if all are ruled out.
int draw_token(const Request& request, std::span<const float> logits, int sample, int step);

}  // namespace seqglass
