"""The library does what the commands do. This writes data/ and runs/ in the current folder."""

import showtell

dataset = showtell.prepare("shapes", encoder="resnet18", limit=240)
plain = showtell.train(dataset, epochs=6)
ranked = showtell.train(dataset, epochs=6, ranking_weight=1e-6)

evaluation = showtell.evaluate(plain, data=dataset)
print(f"BLEU-4 {evaluation.scores['bleu_4']:.3f}  {evaluation.signature}")

gain = showtell.compare(plain, ranked, data=dataset).differences[ranked.name]["cider"]
print(f"CIDEr {gain.delta:+.3f}, from {gain.low:+.3f} to {gain.high:+.3f}, p = {gain.p_value:.2f}")

paths = [dataset.path(photo) for photo in dataset.split("test")[:3]]
for path, caption in zip(paths, showtell.Captioner.load(plain).caption(paths, beam=5), strict=True):
    print(f"{path.name}: {caption.text} ({caption.log_prob:.2f})")

# Any model's captions can be scored. This needs no run, and does not load torch.
scores = showtell.score(
    {"a": "A dog runs on the beach.", "b": "Two children play."},
    {"a": ["A dog running along a beach.", "The dog runs on sand."], "b": ["Two kids are playing outside."]},
)
print(f"METEOR {scores['meteor']:.3f}", *scores.notices, sep="\n")
