# Fails if a page has a note that was meant to be taken out.
! grep -n TODO site/*.txt
