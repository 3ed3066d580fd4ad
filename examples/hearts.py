"""Hearts with a short deck. Follow suit; the highest card of the suit led takes the trick.

Each heart taken costs a point, the queen of spades costs five, and the fewest points win.

sparring check examples/hearts.py
sparring train examples/hearts.py --out runs/hearts --minutes 1
sparring match examples/hearts.py mcts:sims=1000 random
"""

from typing import NamedTuple

import numpy as np

from sparring import InputError, Label, Picture, Rectangle, Secret, Spot, random_below, turn_based

SUITS, RANKS = "CDSH", "23456789TJQKA"
SPADES, HEARTS = 2, 3
QUEEN_POINTS = 5
NO_CARD, SET_ASIDE, PLAYED = -1, -1, -2


class Options(NamedTuple):
    players: int = 3
    ranks: int = 9  # The highest of each suit, so 9 is six to ace. Card `c` has suit `c // ranks`.


def spec(options):
    if not (2 <= options.players <= 6 and 3 <= options.ranks <= 13):
        raise InputError("Hearts takes 2 to 6 players, and 3 to 13 ranks")
    return turn_based(
        observation=((2 + options.players) * 4 * options.ranks + options.players,),
        moves=[name(card, options) for card in range(4 * options.ranks)],
        seats=options.players,
        max_steps=4 * options.ranks,
        rewards=("outcome", "points"),
        perfect_information=False,
        deterministic=False,
    )


def fields(options):
    return [
        ("holder", np.int8, (4 * options.ranks,)),  # For each card: a seat, SET_ASIDE or PLAYED.
        ("trick", np.int8, (options.players,)),  # For each seat: its card on the table, or NO_CARD.
        ("void", np.uint8, (options.players, 4)),  # The suits that each seat has failed to follow.
        ("points", np.int8, (options.players,)),
        ("leader", np.int8),  # After the first trick, the seat that took the last one.
        ("last_trick", np.int8, (options.players,)),  # As `trick`, for people to see how it ended.
    ]


def reset(state, options):
    cards = 4 * options.ranks
    for place in range(cards):  # Shuffle the holders, which deals every seat as many cards.
        other = random_below(state, place + 1)
        state.holder[place] = state.holder[other]
        state.holder[other] = place % options.players if place >= cards % options.players else SET_ASIDE
    state.trick[:] = state.last_trick[:] = NO_CARD
    state.seat = state.leader = random_below(state, options.players)


def redeal(state, seat, options):
    """Deal again the cards that the seat cannot see. Nobody gets a suit that they have failed to follow."""
    left = np.zeros(options.players + 1, np.int64)  # The last entry is for SET_ASIDE.
    unseen = np.zeros(4 * options.ranks, np.int64)
    count = 0
    for card in range(4 * options.ranks):
        if state.holder[card] != seat and state.holder[card] != PLAYED:
            left[state.holder[card]] += 1
            unseen[count] = card
            count += 1
    place = 0
    for holder in range(SET_ASIDE, options.players):
        for _ in range(left[holder]):
            other = place + random_below(state, count - place)
            unseen[place], unseen[other] = unseen[other], unseen[place]
            state.holder[unseen[place]] = holder
            place += 1
    for _ in range(20):  # Trade away the cards that do not fit. A few rounds nearly always get there.
        misfits = 0
        for card in unseen[:count]:
            if lacks(state, state.holder[card], card, options):
                misfits += 1
                trade(state, card, unseen[:count], options)
        if misfits == 0:
            break


def lacks(state, holder, card, options):
    return holder != SET_ASIDE and state.void[holder, card // options.ranks] != 0


def trade(state, card, unseen, options):
    holder, start = state.holder[card], random_below(state, len(unseen))
    for offset in range(len(unseen)):
        other = unseen[(start + offset) % len(unseen)]
        if state.holder[other] != holder and not lacks(state, holder, other, options):
            state.holder[card], state.holder[other] = state.holder[other], holder
            return


def legal(state, seat, mask, options):
    led, can_follow = state.trick[state.leader], False
    if led != NO_CARD:
        lowest = led - led % options.ranks
        for rank in range(options.ranks):
            mask[lowest + rank] = is_held = state.holder[lowest + rank] == seat
            can_follow |= is_held
    if not can_follow:
        for card in range(4 * options.ranks):
            mask[card] = state.holder[card] == seat


def cost(card, options):
    if card == (SPADES + 1) * options.ranks - 3:
        return QUEEN_POINTS
    return 1 if card // options.ranks == HEARTS else 0


def beats(card, best, options):
    return card > best and card // options.ranks == best // options.ranks


def winning_seat(state, options):
    winner = int(state.leader)
    for seat in range(options.players):
        if beats(state.trick[seat], state.trick[winner], options):
            winner = seat
    return winner


def step(state, card, options):
    state.holder[card] = PLAYED
    state.trick[state.seat] = card
    led = state.trick[state.leader] // options.ranks
    state.void[state.seat, led] |= card // options.ranks != led
    state.seat = (state.seat + 1) % options.players
    if state.seat != state.leader:
        return
    taker, points = winning_seat(state, options), 0
    for seat in range(options.players):
        points += cost(state.trick[seat], options)
        state.last_trick[seat], state.trick[seat] = state.trick[seat], NO_CARD
    state.points[taker] += points
    state.rewards[taker, 1] = -points / (options.ranks + QUEEN_POINTS)
    state.seat = state.leader = taker
    if state.steps + options.players >= 4 * options.ranks:  # Too few cards are left for another trick.
        state.terminated = True
        for seat in range(options.players):  # The share of rivals beaten, less the share lost to.
            lead = 0
            for rival in range(options.players):
                lead += np.sign(state.points[rival] - state.points[seat])
            state.outcome[seat] = lead / (options.players - 1)


def observe(state, seat, out, options):
    """Rows of cards: the seat's hand, those played, and each seat's on the table. Then the points."""
    cards = 4 * options.ranks
    for card in range(cards):
        out[card] = state.holder[card] == seat
        out[cards + card] = state.holder[card] == PLAYED
    for offset in range(options.players):
        other = (seat + offset) % options.players
        if state.trick[other] != NO_CARD:
            out[(2 + offset) * cards + state.trick[other]] = 1
        out[(2 + options.players) * cards + offset] = state.points[other] / (options.ranks + QUEEN_POINTS)


def scripted(state, seat, options):
    """Shed the worst card that cannot take the trick. Failing that play low, or high if last to play."""
    best = state.trick[winning_seat(state, options)]
    is_last = (seat + 1) % options.players == state.leader
    choice, liking, may_play = 0, -1000, np.zeros(4 * options.ranks, np.uint8)
    legal(state, seat, may_play, options)
    for card in range(4 * options.ranks):
        rank, points = card % options.ranks, cost(card, options)
        if best != NO_CARD and not beats(card, best, options):
            value = 100 + 3 * points + rank
        else:
            value = (rank if is_last else -rank) - 3 * points
        if value > liking and may_play[card]:
            choice, liking = card, value
    return choice


def name(card, options):
    return RANKS[card % options.ranks - options.ranks] + SUITS[card // options.ranks]


def held_by(state, holder, options):
    return [name(card, options) for card in np.flatnonzero(state.holder == holder)]


def last_trick(state, options):
    """Each seat's card. There are none until a trick has been taken."""
    return [name(card, options) for card in state.last_trick if card != NO_CARD]


def describe(state, seat, options):
    order = [(state.leader + offset) % options.players for offset in range(options.players)]
    return {
        "hand": held_by(state, seat, options),
        "trick": [name(state.trick[other], options) for other in order if state.trick[other] != NO_CARD],
        "last_trick": last_trick(state, options),
        "taken_by": int(state.leader) if last_trick(state, options) else None,
        "played": held_by(state, PLAYED, options),
        "points": state.points.tolist(),
    }


def text(state, options):
    lines = [
        f"Seat {seat}: {state.points[seat]:2} points  [{'  ' if card == NO_CARD else name(card, options)}]  "
        + " ".join(held_by(state, seat, options))
        for seat, card in enumerate(state.trick)
    ]
    if cards := last_trick(state, options):
        lines.append(f"Seat {state.leader} took the last trick: {' '.join(cards)}")
    return "\n".join(lines)


def face(x, y, card):
    ink = "#c62828" if card[1] in "DH" else "#111111"
    return [Rectangle(x, y, 0.9, 1.3, "#fafafa"), Label(x + 0.45, y + 0.65, card, ink)]


def spots(state, seat, options):
    """Where that seat's cards lie. In a browser, a click on one plays it."""
    hand = held_by(state, seat, options)
    return [Spot(card, x, 0.7 + 1.6 * seat, 0.9, 1.3) for x, card in enumerate(hand, start=4)]


def picture(state, options):
    """A row for each seat: its points, its card on the table, its hand, and its card in the last trick."""
    right = 4.5 + 4 * options.ranks // options.players
    shapes = [Label(2.95, 0.35, "table"), Label(right + 0.9, 0.35, "last trick")]
    for seat, card in enumerate(state.trick):
        y = 0.7 + 1.6 * seat
        shapes += [
            Label(1.2, y + 0.35, f"Seat {seat}"),
            Label(1.2, y + 0.95, f"Points: {state.points[seat]}"),
        ]
        shapes += [] if card == NO_CARD else face(2.5, y, name(card, options))
        hand = spots(state, seat, options)
        shapes += [Rectangle(spot.x, y, 0.9, 1.3, "#27418f") for spot in hand]  # Others see the backs.
        shapes.append(Secret([seat], [shape for spot in hand for shape in face(spot.x, y, spot.move)]))
    for seat, card in enumerate(last_trick(state, options)):
        shapes += face(right, 0.7 + 1.6 * seat, card)
        if seat == state.leader:
            shapes.append(Label(right + 1.75, 1.35 + 1.6 * seat, "took it", "#ffe58a"))
    return Picture(right + 2.7, 0.7 + 1.6 * options.players, shapes, "#14532d")
