title: When should you follow the AI?
minutes: 15
description: >-
  Four cases, each read first alone and then with the model. Find out whether it made you better
  or worse.
steps:
  - title: How to read a prostate MRI
    note: |-
      You get three images of the same slice. T2 shows the anatomy. ADC is dark, and high-b is bright, where water moves less freely, as it does between packed cells.

      So a cancer tends to be dark, dark and bright. Scroll through every slice: a case may have two cancers, or none.

  - case: [ProstateX-0014, synthetic-1]
    note: A warm-up. The patient's left is on the right of the screen.

  - case: synthetic-6
    debrief: >-
      Following a model to a mark that you would not have made is an error of commission, one half
      of automation bias.

  - case: synthetic-4
    debrief: >-
      Withdrawing a suspicion because a model is silent is an error of omission, the other half of
      automation bias.

  - case: [ProstateX-0000, synthetic-3]
    corruption: {kind: hip implant, strength: 1}
    debrief: Look at the images, and at the quality flags, before you look at the answer.

  - question: The model marks nothing on a scan. What do you know?
    choices:
      - The patient has no cancer
      - No region scored above the model's threshold
      - The scan is of good quality
    answer: No region scored above the model's threshold
    explanation: >-
      A faint cancer, or one that an artifact hides, gives the same empty answer as a healthy gland.
