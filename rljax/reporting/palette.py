"""The colours of plots and films. `DISTINCT` is Okabe and Ito's, for colour-blind readers."""

BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
AMBER, SKY, YELLOW = "#e69f00", "#56b4e9", "#f0c800"
BLACK, INK, GREY, PALE, WHITE = "#000000", "#222222", "#999999", "#e9e9e9", "#ffffff"

DISTINCT = BLUE, ORANGE, GREEN, PINK, AMBER, SKY, BLACK
