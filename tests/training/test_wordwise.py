from random import Random

from seqglass.training.vocabulary import learn_vocabulary
from seqglass.training.wordwise import WordwiseTokenizer


def test_the_ids_are_those_of_sentencepiece():
    random = Random(0)
    signs = [*"aabbc     é1.猫\t\u00a0\u3000", "<s>", "<0x41>"]
    texts = ["".join(random.choices(signs, k=random.randrange(40))) for _ in range(1500)]
    tokenizer = WordwiseTokenizer(learn_vocabulary(texts[:500], 400))
    for text in [*texts, "a▁ b", "▁ ▁a ▁", "Ł ab", "猫" * 50]:
        assert tokenizer.encode_source(text) == tokenizer.processor.encode(text, add_eos=True)
