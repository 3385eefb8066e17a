// questions [--compare ANSWERS DEPARTURES] [PREFIX...] asks the questions whose labels start so, or all. It prints the
// answers, or how they differ from those in the first file and are not among those in the second.
#include "question.h"

#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <span>
#include <sstream>
#include <thread>
#include <vector>

namespace questions {
namespace {

std::vector<Question>& all() {
  static std::vector<Question> instance;
  return instance;
}

// In memory that a process shares with its parent.
struct Answer {
  std::array<char, 32768> text;
  bool was_asked;
};

Answer* current = nullptr;

using Batch = std::span<const Question>;

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// It ends early after a fault, which would stick.
[[noreturn]] void ask_in_this_process(Batch batch, Answer* answers) {
  for (const Question& question : batch) {
    current = answers++;
    if (std::exchange(current->was_asked, true)) continue;
    for (const std::string& word : words_of(question.environment != nullptr ? question.environment : ""))
      putenv(strdup(word.c_str()));
    const char* const patience = std::getenv("QUESTION_SECONDS");
    alarm(patience != nullptr ? std::stoi(patience) : 120);
    if (question.environment == nullptr) cudaFree(nullptr);
    question.ask();
    if (question.environment != nullptr || cudaDeviceSynchronize() != cudaSuccess) break;
    cudaGetLastError();
  }
  _exit(0);
}

void ask_until_done(Batch batch, Answer* answers) {
  const std::span own(answers, batch.size());
  while (!own.back().was_asked) {
    const pid_t child = fork();
    if (child == 0) ask_in_this_process(batch, answers);
    int status = 0;
    waitpid(child, &status, 0);
    current = &*std::prev(std::ranges::find(own, false, &Answer::was_asked));
    if (WIFSIGNALED(status)) say("signal", WTERMSIG(status));
  }
}

std::span<const Answer> ask(Batch questions) {
  constexpr size_t batch_size = 40;
  auto* const answers = static_cast<Answer*>(
      mmap(nullptr, questions.size() * sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  unsigned idle = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  for (size_t first = 0, end = 0; first < questions.size(); first = end) {
    const auto shares = [&](size_t index) { return questions[index].environment == nullptr; };
    for (++end; end < questions.size() && end - first < batch_size && shares(first) && shares(end);) ++end;
    if (idle == 0 && wait(nullptr) > 0) ++idle;
    --idle;
    if (fork() != 0) continue;
    ask_until_done(questions.subspan(first, end - first), answers + first);
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
  return {answers, questions.size()};
}

// Lines of a label, a colon and words.
std::map<std::string, std::vector<std::string>> read_answers(const std::string& path) {
  std::map<std::string, std::vector<std::string>> answers;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(':');
    if (line.starts_with('#') || colon == line.npos) continue;
    std::ranges::copy(words_of(line.substr(colon + 1)), std::back_inserter(answers[line.substr(0, colon)]));
  }
  return answers;
}

int compare(Batch questions, std::span<const Answer> answers, const std::string& of_card, const std::string& intended) {
  auto recorded = read_answers(of_card);
  auto departures = read_answers(intended);
  int differences = 0;
  for (size_t index = 0; index < questions.size(); ++index) {
    std::vector<std::string> card = recorded[questions[index].label];
    std::vector<std::string> own = words_of(answers[index].text.data());
    // Where NVIDIA's libraries crash or hang, the rest may be anything but the same.
    const auto crashed = [](const auto& words) { return !words.empty() && words.back().starts_with("signal="); };
    if (crashed(card) && !crashed(own)) {
      card.pop_back();
      own.resize(card.size(), "(nothing)");
    }
    card.resize(std::max(card.size(), own.size()), "(nothing)");
    own.resize(card.size(), "(nothing)");
    std::string report;
    for (size_t word = 0; word < card.size(); ++word) {
      if (card[word] == own[word] || std::ranges::count(departures[questions[index].label], own[word]) != 0) continue;
      report += "  " + own[word] + " [" + card[word] + "]";
      ++differences;
    }
    if (!report.empty()) std::cout << questions[index].label << ':' << report << '\n';
  }
  std::cout << differences << " differences from the card's [answers] in " << questions.size() << " questions\n";
  return differences == 0 ? 0 : 1;
}

}  // namespace

void add(Question question) { all().push_back(std::move(question)); }

void say(std::string_view word) {
  const size_t length = std::strlen(current->text.data());
  (' ' + std::string(word)).copy(&current->text[length], current->text.size() - length - 1);
}

void say(std::string_view what, long value) { say(std::string(what) + '=' + std::to_string(value)); }

}  // namespace questions

int main(int count, char** words) try {
  using namespace questions;
  std::span<char*> prefixes(words + 1, count - 1);
  const bool compares = prefixes.size() >= 3 && std::string_view(prefixes[0]) == "--compare";
  if (compares) prefixes = prefixes.subspan(3);
  std::vector<Question> chosen;
  std::ranges::copy_if(all(), std::back_inserter(chosen), [&](const Question& question) {
    return prefixes.empty() ||
           std::ranges::any_of(prefixes, [&](const char* at) { return question.label.starts_with(at); });
  });
  if (chosen.empty()) throw std::runtime_error("no question has such a label");
  std::ranges::stable_partition(chosen, [](const Question& question) { return question.environment == nullptr; });
  const std::span<const Answer> answers = ask(chosen);
  if (compares) return compare(chosen, answers, words[2], words[3]);
  for (size_t index = 0; index < chosen.size(); ++index)
    std::cout << chosen[index].label << ':' << answers[index].text.data() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
