"""A sample of the decoder's last states, from running a freshly packed model on made-up text."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import seqglass.engines.native._core as _core
from seqglass.checkpoints.checkpoint import Array, Checkpoint
from seqglass.engines.protocol import Request
from seqglass.engines.threads import default_threads

Index = dict[str, tuple[int, int]]

# Random tokens cover the whole vocabulary in any source language. For a model that reads English,
# these add the states of fluent text.
PROSE = """\
The government said on Tuesday that it would raise taxes by 3.5% before next year's election.
Police arrested two men after a fire destroyed the old railway station late on Friday night.
"We did not play well in the second half," the coach told reporters after the match.
Click Save to keep your changes, or select another folder from the list.
If the account has expired, ask your administrator to reset the password.
She had never seen the sea, and she stood for a long time without saying a word.
Could you tell me where I can buy a ticket, and how much it costs?
Patients who took the drug twice a day recovered faster, according to a new study.
Member States shall ensure that these provisions enter into force by 1 January 2031.
Shares in the bank fell sharply because investors feared that profits would shrink.
Peel the potatoes, cut them into small pieces and boil them in salted water.
A young woman in a red jacket is walking her dog along the river.
I don't think he knows why they left so early, but I'll ask him tomorrow.
The hotel, which was built in 1887, offers quiet rooms with a view of the mountains.
Scientists warn that rising temperatures threaten forests, farms and coastal cities.
The court ruled that the company had broken the law and must pay $40 million.
My brother and his children are coming to stay with us for the holidays.
Her latest film tells the story of a musician who returns home after the war.
Switch off the engine and check the oil level before you open the valve.
Many students cannot afford the rent, although most of them work at weekends.
What would have happened if nobody had believed her?
Talks between the president and the opposition ended without an agreement.
Each user can create up to five reports and share them with other teams.
It is not only a question of money: people want to be treated with respect.
Thank you for your letter; unfortunately we are unable to deliver your order this week.
The museum's collection includes paintings, coins and books from the Middle Ages.
Heavy snow is expected in the north, while the south will remain dry and sunny.
Nevertheless, there are good reasons to doubt whether such a system could ever work.
""".splitlines()
RANDOM_TOKENS = 16  # in a made-up source
MOST_TOKENS = 32  # in an output


class Sample(NamedTuple):
    states: Array  # [steps, d_model]
    tokens: NDArray[np.intp]  # what greedy search wrote at each step
    log_probs: Array  # of that token
    copied: NDArray[np.bool_]  # whether it is in the source
    held_out: NDArray[np.bool_]  # for testing: no other step has the source text of these


def sample_states(checkpoint: Checkpoint, packed: memoryview, index: Index, count: int) -> Sample:
    """About `count` steps, the same whatever the threads and whichever kernel the user chose."""
    config, threads = checkpoint.config, default_threads()
    held_out, requests = zip(*made_up_requests(checkpoint, count // 24), strict=True)
    kernel, permits = _core.kernels()[0], _core.Permits(threads)
    results: dict[int, list[_core.Found]] = {}
    with closing(_core.Engine(config, packed, index, kernel, threads, [], permits)) as engine:
        engine.submit(0, list(requests), [request.length_limit(config) for request in requests])
        while len(results) < len(requests):
            results.update((number, found) for number, found, _ in engine.wait())

    states, steps, log_probs = bytearray(), [], []
    for i, request in enumerate(requests):
        for tokens, its_log_probs, _, _, _, its_states, *_ in results.pop(i):  # none on overflow
            free = len(request.forced)
            states += its_states[4 * config.d_model * free :]
            steps += [(token, token in request.source, held_out[i]) for token in tokens[free:]]
            log_probs += its_log_probs[free:]
    written, copied, held = np.array(steps, np.intp).reshape(-1, 3).T
    vectors = np.frombuffer(states, np.float32).reshape(-1, config.d_model)
    return Sample(vectors, written, np.array(log_probs, np.float32), copied > 0, held > 0)


def made_up_requests(checkpoint: Checkpoint, count: int) -> list[tuple[bool, Request]]:
    """Each with whether it is held out. They take the tasks in turn, from any source language."""
    tokenizer, generator = checkpoint.tokenizer, np.random.RandomState(0)
    tasks = [checkpoint.tasks[i] for i in generator.permutation(len(checkpoint.tasks))]
    languages = list(checkpoint.sources.values()) or [""]
    known = min(tokenizer.size, checkpoint.config.vocab_size) - tokenizer.source_start
    requests = []
    for i in range(count):
        task, turn = tasks[i % len(tasks)], i // len(tasks)
        if turn < len(PROSE) and i < count // 2:
            number = i % len(PROSE) if len(tasks) > len(PROSE) else turn
            text, language = PROSE[number], checkpoint.sources.get("en", languages[0])
            held_out = number % 2 == 0
        else:
            # Zipf's law: vocabularies list their commonest tokens first.
            ids = tokenizer.source_start + known ** generator.uniform(0.1, 1, RANDOM_TOKENS)
            text = "".join(tokenizer.pieces(ids.astype(int).tolist())).replace("▁", " ").strip()
            language = languages[generator.randint(len(languages))]
            held_out = generator.uniform() < 0.2
        source = tokenizer.encode_source(("" if task.source else language) + task.prefix + text)
        options = replace(
            task.search or checkpoint.search,
            beam=1,
            n_best=1,
            temperature=0.0,
            min_length=0,
            max_length=MOST_TOKENS,
            force_end=False,
            no_repeat_ngram=3,  # A loop would give the same few states again and again.
        )
        source = source[: checkpoint.config.max_positions]
        requests.append((held_out, Request(source, options, states=True)))
    return requests
