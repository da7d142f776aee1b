// SPDX-License-Identifier: Apache-2.0
// From a frame to its outline. Rings, boxes and crops are in shares of a picture, from 0 to 1, until the last step.
#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>
#if __has_include(<opencv2/geometry.hpp>)  // OpenCV 5
#include <opencv2/geometry.hpp>
#endif

#include "edgecervix.hpp"

namespace edgecervix {
namespace {

struct Box {
  double x0, y0, x1, y1;
};

struct Look {
  Maps maps;
  Ring ring;
  Box crop;
  bool zoomed;
};

cv::Mat3b even_rows(const cv::Mat3b& frame) {
  return cv::Mat((frame.rows + 1) / 2, frame.cols, CV_8UC3, frame.data, 2 * frame.step);
}

// Each pixel is the mean of samples from two rows and two columns. Of a frame that could be interlaced only the even
// rows are read, since a mix of two fields would come out as stripes.
cv::Mat3b shrink(const cv::Mat3b& frame, const Settings& s) {
  const cv::Size doubled = s.size * 2;
  cv::Mat3b samples, input;
  if (frame.rows >= std::max(s.interlaced_from, s.sparse_from * s.size.height) &&
      std::max(frame.rows, frame.cols) <= s.sparse_up_to) {
    // The even row and the column that are nearest to the middle of each sample's part of the frame.
    samples.create(doubled);
    for (int y = 0; y < doubled.height; ++y) {
      const int row = 2 * (((2 * y + 1) * frame.rows + doubled.height) / (4 * doubled.height));
      for (int x = 0; x < doubled.width; ++x) samples(y, x) = frame(row, (2 * x + 1) * frame.cols / (2 * doubled.width));
    }
  } else if (frame.rows >= std::max(s.interlaced_from, doubled.height)) {
    cv::resize(even_rows(frame), samples, doubled);
  } else if (frame.rows > doubled.height || frame.cols > doubled.width) {
    cv::resize(frame, samples, doubled);
  } else {
    samples = frame;
  }
  cv::resize(samples, input, s.size);
  return input;
}

// Marching squares: the outer edge of the largest region, where the interpolated logits cross zero.
Ring largest_ring(const cv::Mat1f& logits, double min_area) {
  // Two rings of padding lie on the picture's edge: a copy of the outermost values, and then "outside".
  cv::Mat1f z;
  cv::copyMakeBorder(logits, z, 1, 1, 1, 1, cv::BORDER_REPLICATE);
  cv::copyMakeBorder(z.clone(), z, 1, 1, 1, 1, cv::BORDER_CONSTANT, -1e4);
  const auto place = [&](cv::Point p) {
    return cv::Point2d(std::clamp((p.x - 1.5) / logits.cols, 0.0, 1.0),
                       std::clamp((p.y - 1.5) / logits.rows, 0.0, 1.0));
  };
  // For each edge between two values that the outline crosses: where, and which edge it crosses next.
  std::map<int, std::pair<cv::Point2f, int>> crossings;
  for (int y = 0; y + 1 < z.rows; ++y) {
    for (int x = 0; x + 1 < z.cols; ++x) {
      const cv::Point corners[] = {{x, y}, {x + 1, y}, {x + 1, y + 1}, {x, y + 1}};
      const int cell = 2 * (y * z.cols + x), edges[] = {cell, cell + 3, cell + 2 * z.cols, cell + 1};
      const auto value = [&](int k) { return double(z(corners[k % 4])); };
      // At a saddle, the mean decides whether the two corners that are inside are joined.
      const int turn = value(0) + value(1) + value(2) + value(3) > 0 ? 1 : 3;
      for (int k = 0; k < 4; ++k) {
        if (value(k) <= 0 || value(k + 1) > 0) continue;
        int next = k;
        while (value(next) > 0 || value(next + 1) <= 0) next = (next + turn) % 4;
        const cv::Point2d from = place(corners[k]), to = place(corners[(k + 1) % 4]);
        crossings[edges[k]] = {from + (to - from) * (value(k) / (value(k) - value(k + 1))), edges[next]};
      }
    }
  }
  Ring largest;
  while (!crossings.empty()) {
    Ring ring;
    for (auto at = crossings.begin(); at != crossings.end();) {
      const auto [point, next] = at->second;
      ring.push_back(point);
      crossings.erase(at);
      at = crossings.find(next);
    }
    if (const double area = cv::contourArea(ring); area >= min_area) largest = ring, min_area = area;
  }
  return largest;
}

Look look(const Network& network, const Settings& s, const cv::Mat3b& pixels, Box crop, bool zoomed) {
  const Maps maps = network(shrink(pixels, s));
  if (!std::isfinite(cv::sum(maps.logits)[0] + maps.presence)) throw CheckError("the network's output is not finite");
  return {{maps.logits.clone(), maps.presence}, largest_ring(maps.logits, s.min_area_share), crop, zoomed};
}

Box bounds(const Ring& ring) {
  Box box{1, 1, 0, 0};
  for (const cv::Point2d p : ring) {
    box = {std::min(box.x0, p.x), std::min(box.y0, p.y), std::max(box.x1, p.x), std::max(box.y1, p.y)};
  }
  return box;
}

// A square about the box's centre, moved and cut to lie within the frame, in whole pixels.
cv::Rect crop_around(Box box, cv::Size size, const Settings& s) {
  const double width = size.width, height = size.height;
  const double longer = std::max((box.x1 - box.x0) * width, (box.y1 - box.y0) * height);
  const double side = std::max(s.crop_over_box * longer, s.least_side * std::min(width, height));
  const double across = std::min(1.0, side / width), down = std::min(1.0, side / height);
  const double x = std::clamp((box.x0 + box.x1 - across) / 2, 0.0, 1 - across);
  const double y = std::clamp((box.y0 + box.y1 - down) / 2, 0.0, 1 - down);
  const int left = std::min(cvRound(x * width), size.width - 1);
  const int top = std::min(cvRound(y * height), size.height - 1) / 2 * 2;  // the same field as in the whole frame
  const int right = std::max(left + 1, cvRound((x + across) * width));
  return {cv::Point(left, top), cv::Point(right, std::max(top + 1, cvRound((y + down) * height)))};
}

// A weighted mean of a crop's logits and the whole frame's there.
cv::Mat1f fused(const cv::Mat1f& first, const cv::Mat1f& second, Box crop, const Settings& s) {
  const double across = crop.x1 - crop.x0, down = crop.y1 - crop.y0;
  const cv::Matx23d matrix(across, 0, crop.x0 * first.cols + (across - 1) / 2,
                           0, down, crop.y0 * first.rows + (down - 1) / 2);
  cv::Mat1f seen;
  cv::warpAffine(first, seen, matrix, first.size(), cv::INTER_LINEAR | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
  return second + s.first_weight * std::sqrt(across * down) * (seen - second);
}

// Whether a region runs into an edge of its crop that is not the frame's.
bool cuts(Box crop, Box box, const Settings& s) {
  const auto cut = [&](double margin, double beyond) { return margin < s.clearance && beyond > 0.005; };
  return cut(box.x0, crop.x0) || cut(box.y0, crop.y0) || cut(1 - box.x1, 1 - crop.x1) || cut(1 - box.y1, 1 - crop.y1);
}

// The whole frame, or a second look at a crop where the cervix is small.
Look best_look(const Network& network, const Settings& s, const cv::Mat3b& frame) {
  Look first = look(network, s, frame, {0, 0, 1, 1}, false);
  if (!s.zooms || first.maps.presence < s.worth_a_look || first.ring.empty()) return first;
  const Box box = bounds(first.ring);
  if ((box.x1 - box.x0) * (box.y1 - box.y0) >= s.small_below) return first;
  const cv::Rect part = crop_around(box, frame.size(), s);
  const double width = frame.cols, height = frame.rows;
  const Box crop{part.x / width, part.y / height, part.br().x / width, part.br().y / height};
  const cv::Mat3b pixels = frame.rows >= s.interlaced_from ? even_rows(frame(part)) : frame(part);
  Look second = look(network, s, pixels, crop, true);
  if (second.ring.empty() || !cuts(crop, bounds(second.ring), s)) {
    second.maps.logits = fused(first.maps.logits, second.maps.logits, crop, s);
    second.ring = largest_ring(second.maps.logits, s.min_area_share);
    return second;
  }
  // A crop that cuts the region shows that the cervix is not small after all.
  first.maps.presence = std::min(first.maps.presence, second.maps.presence);
  return first;
}

double expected_dice(const Look& look, const Settings& s) {
  double wrong = 0, size = 0;  // in cells: those expected on the wrong side, and the outline's and the truth's together
  for (const float logit : look.maps.logits) {
    const double p = 0.5 + 0.5 * std::tanh(0.5 * logit);
    wrong += std::min(p, 1 - p);
    size += p + (logit > 0);
  }
  Ring hull;
  cv::convexHull(look.ring, hull);
  const std::map<std::string, double> signs{
      {"doubt", std::log(1e-4 + wrong / size)},
      {"absence", std::sqrt(std::max(0.0, 1.0 - look.maps.presence))},
      {"dents", 1 - cv::contourArea(look.ring) / cv::contourArea(hull)},
      {"zoomed", look.zoomed},
  };
  double odds = *s.dice_bias;
  for (const auto& [name, weight] : s.dice_weights) odds += weight * signs.at(name);
  return 0.5 + 0.5 * std::tanh(0.5 * odds);
}

}  // namespace

Result outline(const Network& network, const Settings& s, const cv::Mat3b& frame) {
  if (frame.empty()) throw std::invalid_argument("the frame is empty");
  const Look best = best_look(network, s, frame);
  const bool found = best.maps.presence >= s.presence_threshold && !best.ring.empty();
  Result result{found ? best.ring : Ring(), best.maps.presence, std::nullopt};
  if (s.dice_bias) result.expected_dice = found ? expected_dice(best, s) : 0.0;
  const Box crop = best.crop;
  for (cv::Point2f& p : result.outline) {
    p = cv::Point2d(std::clamp((crop.x0 + p.x * (crop.x1 - crop.x0)) * frame.cols - 0.5, 0.0, frame.cols - 1.0),
                    std::clamp((crop.y0 + p.y * (crop.y1 - crop.y0)) * frame.rows - 0.5, 0.0, frame.rows - 1.0));
  }
  return result;
}

cv::Mat1b mask_of(const Ring& outline, cv::Size size) {
  cv::Mat1b mask = cv::Mat1b::zeros(size);
  if (!outline.empty()) cv::fillPoly(mask, std::vector<std::vector<cv::Point>>{{outline.begin(), outline.end()}}, 255);
  return mask;
}

}  // namespace edgecervix
