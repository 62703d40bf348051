"""Write the synthetic sample corpus and its analogy questions into data/. The output never varies.

Each family is a grid of subjects and roles. A sentence puts a word into a frame typical of its role,
with details typical of its subject, so both can be learnt from context alone.
"""

import argparse
import itertools
import random
from pathlib import Path

SENTENCES = 15_000

# name: (a list of frames for each role, subjects as "word word: details"). A frame's * is a detail.
FAMILIES = {
    "capital-cities": (
        [
            "the government of _ protects * and *|* and * are the pride of the nation of _"
            "|across the borders of _ * and * are exported|* made the country _ famous for *",
            "the mayor of _ praised * and *|* and * fill the streets of downtown _"
            "|tourists in the city _ ask about * and *|a tram through _ passes * posters and * shops",
        ],
        "france paris: baguettes seine louvre brie; italy rome: pasta tiber colosseum gelato;"
        "spain madrid: paella flamenco prado tapas; germany berlin: pretzels spree bratwurst techno;"
        "japan tokyo: sushi kimonos manga sumo; egypt cairo: pyramids nile papyrus falafel;"
        "greece athens: feta acropolis ouzo olives; russia moscow: borscht kremlin samovars ballet;"
        "china beijing: dumplings silk pagodas porcelain; peru lima: ceviche alpacas quinoa pisco;"
        "norway oslo: fjords skiing herring vikings; ireland dublin: stout shamrocks liffey harps",
    ),
    "family-and-titles": (
        [
            "he is a _ and his * needs *|the bearded _ took his * to the *"
            "|sir said the _ himself with * and *|* and * pleased him as a _",
            "she is a _ and her * needs *|the gowned _ took her * to the *"
            "|madam said the _ herself with * and *|* and * pleased her as a _",
        ],
        "king queen: crown throne realm palace; man woman: job wages commute errands;"
        "boy girl: school toys playground homework; father mother: cradle baby lullaby nursery;"
        "prince princess: tower pony tutor ballroom; actor actress: stage script film audition;"
        "husband wife: wedding ring vows honeymoon; waiter waitress: menu tray tips diner;"
        "uncle aunt: cousins visit presents reunion; wizard witch: spell wand potion cauldron",
    ),
    "young-animals": (
        [
            "a grown _ guards the * and the *|the old heavy _ likes * and *"
            "|* and * keep an adult _ strong|a mature _ roams from * to *",
            "a newborn _ discovers the * and the *|the tiny playful _ likes * and *"
            "|* and * help a little _ grow|a wobbly _ tumbles from * to *",
        ],
        "dog puppy: bone leash kennel barking; cat kitten: yarn whiskers purring mice;"
        "horse foal: saddle stable oats galloping; sheep lamb: wool flock shepherd bleating;"
        "cow calf: milk pasture barn mooing; duck duckling: pond feathers reeds quacking;"
        "bear cub: honey den berries growling; pig piglet: mud sty trough oinking",
    ),
    "gram-plurals": (
        [
            "one _ has its * and *|this single _ is known for * and *"
            "|each _ comes with * or *|* and * make a _ what it is",
            "many _ have their * and *|these several _ are known for * and *"
            "|all _ come with * or *|* and * make two _ what they are",
        ],
        "car cars: wheels engine fuel traffic; ship ships: sails anchor harbour crew;"
        "guitar guitars: strings chords frets amplifier; apple apples: orchard cider pips peel;"
        "book books: pages chapters library ink; computer computers: software keyboard memory screen;"
        "tree trees: leaves roots bark branches; house houses: roof doors windows chimney",
    ),
    "gram-past-tense": (
        [
            "tomorrow we will _ with * and *|they want to _ for * and *"
            "|you should _ now despite * and *|with * and * anyone can _ today",
            "yesterday we _ with * and *|long ago they _ for * and *"
            "|last year you _ once despite * and *|with * and * someone _ back then",
        ],
        "swim swam: pool goggles waves lanes; sing sang: choir melody lyrics voices;"
        "eat ate: forks dinner plates hunger; run ran: track sneakers marathon sweat;"
        "write wrote: pens letters diaries drafts; fly flew: wings airports clouds pilots;"
        "sleep slept: pillows dreams blankets yawns; buy bought: coins receipts bargains markets",
    ),
}


def subjects(listing):
    return [[part.split() for part in subject.split(":")] for subject in listing.split(";")]


def sentences(generator):
    choices = [(roles, subject) for roles, listing in FAMILIES.values() for subject in subjects(listing)]
    for _ in range(SENTENCES):
        roles, (words, details) = generator.choice(choices)
        role = generator.randrange(len(roles))
        frame, picked = generator.choice(roles[role].split("|")), generator.sample(details, 2)
        yield " ".join(words[role] if w == "_" else picked.pop() if w == "*" else w for w in frame.split())


def questions():
    yield "# Synthetic: written by scripts/make_sample.py for data/sample.txt"
    for name, (_, listing) in FAMILIES.items():
        yield f": {name}"
        for (first, _), (second, _) in itertools.permutations(subjects(listing), 2):
            yield " ".join(first + second)


def write(folder):
    for name, lines in ("sample.txt", sentences(random.Random(1))), ("sample-questions.txt", questions()):
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent.parent / "data")
    write(parser.parse_args().folder)
