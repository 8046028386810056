title: A reader study, from marks to thresholds
minutes: 45
description: >-
  Eight cases and four questions on misses, false alarms, artifacts, thresholds and what a
  probability means.
steps:
  - title: You are the readers
    note: |-
      A reader study tests a model by how people do with it. You read each case blind, then see the model's answer and keep or revise yours, and then see the truth.

      T2 shows the anatomy. ADC is dark, and high-b is bright, where water moves less freely, so a cancer tends to be dark, dark and bright.

      PI-RADS is the radiologist's suspicion: 3 is equivocal, 4 likely and 5 very likely. ISUP is the biopsy's grade from 1 to 5, and "cancer" here means ISUP 2 or more.

  - case: [ProstateX-0014, synthetic-1]
    note: A warm-up. The patient's left is on the right of the screen.

  - question: Why is a cancer dark on ADC?
    choices:
      - It has more blood vessels
      - Its packed cells restrict the movement of water
      - It contains calcium
    answer: Its packed cells restrict the movement of water
    explanation: ADC, the apparent diffusion coefficient, measures how freely water moves.

  - case: [ProstateX-0008, synthetic-2]
    debrief: >-
      PSA also rises with the size of the gland and with inflammation, so most men who are scanned
      have no significant cancer.

  - case: [ProstateX-0012, synthetic-5]
    debrief: Readers tend to stop at their first finding. This is called satisfaction of search.

  - case: synthetic-6
    debrief: >-
      Following a model to a mark that you would not have made is an error of commission, one half
      of automation bias.

  - case: synthetic-4
    debrief: >-
      Withdrawing a suspicion because a model is silent is an error of omission, the other half of
      automation bias.

  - title: Choose a threshold
    note: >-
      The model marks whatever scores above a threshold. Open Thresholds, drag the score down, and
      watch what happens to 100 men. Then come back here.
    page: thresholds

  - question: You lower the score threshold. What can happen?
    choices:
      - Fewer misses and fewer false alarms
      - Fewer misses and more false alarms
      - More misses and fewer false alarms
    answer: Fewer misses and more false alarms
    explanation: >-
      The right threshold depends on what a missed cancer costs, compared with a needless biopsy.

  - case: [ProstateX-0000, synthetic-3]
    corruption: {kind: hip implant, strength: 1}
    debrief: Look at the images, and at the quality flags, before you look at the answer.

  - title: Break it yourself
    note: >-
      Open Break the model, and find a change that alters the model's answer without raising a
      flag. Then come back here.
    page: break_the_model

  - case: [ProstateX-0010, synthetic-2]
    planted_lesion: {diameter_mm: 10, strength: 0.35}
    debrief: >-
      This lesion was simulated and planted in the scan, so its position is known exactly. A real
      reference comes from a biopsy, which can miss too.

  - case: [ProstateX-0002, synthetic-3]
    corruption: {kind: motion, strength: 0.45}

  - question: A model gives a mark a probability of 30%. If it is calibrated, what does that mean?
    choices:
      - 30% of the marked tissue is cancer
      - About 3 of 10 marks like this are cancer
      - The cancer is of a low grade
    answer: About 3 of 10 marks like this are cancer
    explanation: >-
      It holds for patients like those on whom the model was calibrated. Where cancer is rarer, the
      same mark is less likely to be one.

  - question: How would you want to use this model?
    choices:
      - Before I read
      - After I have read
      - Instead of reading
      - Not at all
