# Runs the post's classes with the port's settings, instead of a script's main block.
# Run it in the directory that contains them, with the settings as JSON on stdin.
#
# It gives the Ruby four of the port's differences: OUT for a position outside the map, --epsilon,
# the off-policy position lines, and cycle detection with truncation. It changes no file.

require "delegate"
require "json"
RubyVM::YJIT.enable if defined?(RubyVM::YJIT.enable)

# Define nothing outside this module: a top-level definition in a listing would replace it.
module ComparisonDriver
  extend self

  module BoundsCheck
    def course_info(x, y)
      cell = x >= 0 && y >= 0 && @course_info.dig(y, x)
      cell && cell != "\n" ? super : Racetrack::OUT
    end
  end

  # A proxy for the course during an evaluation episode. Calls made inside step bypass it.
  # It stops an episode at the same step as experiment/episode.py. Ruby cannot restore its generator's
  # state, so this compares that state around each step, and replays only a cycle that drew no number.
  class CycleDetector < SimpleDelegator
    MAX_REPEATS = 10_000
    REPLAY_COUNT = 100

    def initialize(course, policy, start)
      super(course)
      @policy, @states = policy, [start]
      @last_visit_step, @stochastic_states, @last_draw_step = { start => 0 }, {}, -1
    end

    def step(*)
      generator_state = get_generator_state
      super.tap do |state, _reward|
        @last_draw_step = @states.size - 1 if get_generator_state != generator_state
        @cycle_start, @last_visit_step[state] = @last_visit_step[state], @states.size
        @states << state
      end
    end

    def get_valid_actions(*)
      stop_episode("gave up after #{format_step_count} steps") if @states.size - @last_visit_step.size >= MAX_REPEATS
      if @cycle_start && !@stochastic_states[@states.last]
        cycle = @states[@cycle_start..]
        stop_episode("the policy loops at #{@states.last}") if @last_draw_step < @cycle_start && deterministic_cycle?(cycle)
        cycle.each { |state| @stochastic_states[state] = true }
      end
      super
    end

    private

    def get_generator_state
      [Random.send(:left), Random.send(:state)]
    end

    def format_step_count
      (@states.size - 1).to_s.gsub(/\B(?=(\d{3})+\z)/, ",")
    end

    def deterministic_cycle?(cycle)
      copy = deep_copy(__getobj__, {}.compare_by_identity)
      transitions = cycle.each_cons(2).to_a * REPLAY_COUNT
      transitions.all? { |state, next_state| copy.step(state, @policy.get(state))[0] == next_state }
    rescue StandardError # as in the port, a replay that raises does not prove a cycle
      false
    end

    # As Python's deepcopy. Marshal would reject a lambda, or a Hash with a block.
    def deep_copy(object, copies)
      raise TypeError, "an open file cannot be copied" if object.is_a?(IO)
      return object if object.is_a?(Module)
      return copies[object] if copies.key?(object)

      copy = copies[object] = object.dup
      case copy
      when Array then copy.map! { |item| deep_copy(item, copies) }
      when Hash, Struct then copy.each_pair { |key, item| copy[key] = deep_copy(item, copies) }
      end
      copy.instance_variables.each do |name|
        copy.instance_variable_set(name, deep_copy(copy.instance_variable_get(name), copies))
      end
      copy
    end

    def stop_episode(reason)
      puts "no goal: #{reason}"
      throw :stop_episode
    end
  end

  def get_script_name(method)
    "#{method}_policy_monte_carlo_method.rb"
  end

  def read_script(method)
    File.read(get_script_name(method), encoding: "bom|utf-8").scrub
  end

  # Off-policy's initialize assigns a literal instead of its epsilon argument. Replace the assigned
  # expression with the argument, unless that expression refers to a variable.
  def patch_epsilon_assignment(source)
    source.sub!(/^[^#\n]*?@epsilon[ \t]*=[ \t]*\K[^;#\r\n]*/) { |text| text.match?(/(?<![\w$.])[a-z_@]/) ? text : "epsilon" }
    return unless source.gsub(/#.*/, "").scan(/(?<![\w$.@])epsilon\b/).one?

    abort "its initialize ignores --epsilon: write @epsilon = epsilon there"
  end

  # The Ruby has no step limit, so an epsilon that prevents exploration would hang it. A decay can
  # start slightly above 1, but at 1.4 the last actions (ax = 1) are too rare to end an episode.
  def check_epsilon(epsilon, is_divided)
    return true if !epsilon.is_a?(Numeric) || (epsilon > 0 && epsilon < 1.35 && !(is_divided && epsilon.integer?))

    abort "its epsilon is #{epsilon}: write a float above 0 and at most 1, such as 0.4 or 1.0. " \
          "If it does not decay, you can add --epsilon instead\n" \
          "(Ruby rounds down when it divides integers, and the comparison gives it no ARGV)"
  end

  # Every substitution preserves the line numbers, for error messages.
  def load_script(method, epsilon)
    source = read_script(method)
    patch_epsilon_assignment(source) if epsilon
    # Check at the first step, not in new: by then a decay may have converted an Integer to a Float.
    source.sub!(/^[ \t]*\K(?=valid_actions\s*=)/, "@checked ||= ComparisonDriver.check_epsilon(@epsilon, #{source.match?(%r{@epsilon\s*/})}); ")
    if method == "off"
      position = read_script("on")[/^[ \t]*puts sprintf\("position:.*?if verbose/m]&.gsub(/\s*\n\s*/, " ")
      unless source.match?(/^[^#\n]*"position:/)
        source.sub!(/^[ \t]*rewards\.push[^#\r\n]*/) { |line| "#{line}; #{position}" }
      end
    end
    eval(source, TOPLEVEL_BINDING, get_script_name(method))
    Racetrack::Course.prepend(BoundsCheck)
    Racetrack.const_get("#{method.capitalize}PolicyMonteCarloMethod")
  end

  def evaluate_argument(text)
    TOPLEVEL_BINDING.eval("[#{text}]")[0] # in brackets, a keyword is a Hash
  rescue StandardError, SyntaxError
    nil
  end

  # The main block's arguments to new after policy, as [positional, keywords]: [[0.4], {}]. It has one
  # call for each of the post's courses, and they must agree for any other course.
  def parse_arguments(method, name, epsilon)
    calls = read_script(method).gsub(/#.*/, "").scan(/MonteCarloMethod\.new\(((?:[^()]|\(\g<1>\))*)\)/).flatten
    calls = [calls[name.to_i - 1]] if calls.size == 2 && %w[1 2].include?(name)
    calls = [""] if calls.empty? && epsilon
    arguments = calls.map do |call|
      values = call.strip.split(/,(?![^(\[]*[)\]])/).drop(3).map { |text| evaluate_argument(text) } # not in brackets
      positional, keywords = values.grep_v(Hash), values.grep(Hash).reduce({}, :merge)
      (keywords.key?(:epsilon) ? keywords[:epsilon] = epsilon : positional[0] = epsilon) if epsilon
      [positional, keywords]
    end
    positional, keywords = arguments[0]
    return positional, keywords if arguments.uniq.one? && positional.take(1).all?(Numeric) && (positional + keywords.values).none?(nil)

    abort "cannot determine what its main block passes to new for course #{name}: after policy, " \
          "write the same numbers in both calls. If only the epsilon is unclear, you can add --epsilon"
  end

  def build_learner(method_class, *parts, (positional, keywords))
    # Ruby 2.6 would pass an empty **keywords as one more argument.
    keywords.empty? ? method_class.new(*parts, *positional) : method_class.new(*parts, *positional, **keywords)
  rescue ArgumentError => error
    abort "#{error.message}: write the same arguments in its initialize and in its calls of new"
  end

  def print_report(learner, course, episode_count)
    puts "-" * 20, "[#{episode_count}]", "-" * 20
    course.starts.each do |start|
      puts "-" * 10, "<start: #{start}>"
      learner.instance_variable_set(:@course, CycleDetector.new(course, learner.instance_variable_get(:@policy), start))
      catch(:stop_episode) { learner.simulate(start, false, true) }
      puts "-" * 10
    end
    learner.instance_variable_set(:@course, course)
  end

  def run_training(method:, seed:, episodes:, report_every:, epsilon:, courses:)
    method_class = load_script(method, epsilon)
    arguments = courses.map { |_, name| parse_arguments(method, name, epsilon) }
    progress = [0, 0]
    # Ten times a second: a NUL, the course's index and the episode count, for the progress line.
    Thread.new { loop { $stdout.write("\0#{progress.join(' ')}\n"); sleep 0.1 } }.abort_on_exception = true

    srand(seed)
    courses.each_with_index do |(heading, name, map), index|
      puts "-" * 30, heading, "-" * 30
      course = Racetrack::Course.new(map || Object.const_get("COURSE#{name}"))
      learner = build_learner(method_class, course, Racetrack::Value.new, Racetrack::Policy.new(course), arguments[index])
      (1..episodes).each do |episode_count|
        progress = [index, episode_count - 1]
        learner.simulate
        print_report(learner, course, episode_count) if episode_count % report_every == 0 || episode_count == episodes
      end
    end
  end
end

if __FILE__ == $PROGRAM_NAME
  $stdout.sync = true
  ComparisonDriver.run_training(**JSON.parse($stdin.read, symbolize_names: true))
end
